"""What each gate makes of answers as models and people really write them."""

# ruff: noqa: RUF001

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates.base import Answer, Request, ToolCall
from gates.reading import numerals
from gates.reading.thinking import visible
from gates.running.chain import Chain, make_gate


async def judge(name, answer, request=None, **options):
    answer = Answer(answer) if isinstance(answer, str) else answer
    return await Chain({name: make_gate(name, options)}).judge(request or Request(), answer)


async def reason(*args, **options):
    return (await judge(*args, **options)).reason


def asking(prompt, **fields):
    return Request((("user", prompt),), **fields)


def schema(document):
    return Request(schema=json.dumps(document).encode())


@pytest.mark.parametrize(
    ("prompt", "whole", "partial"),
    [
        ("Summe: 12,50 €", [12.5, "12,50", "12.50", "12,50 €"], [50, 12, 1250, "50", "50 €"]),
        ("Invoice INV-1001-B.", ["inv-1001-b"], ["INV-100", "INV-1001", "NV-1001-B"]),
        ("Joanna, of Paris-based Acme", ["Joanna", "Paris"], ["Ann", "Jo"]),
        ("Balance: -50, then −$7 and (30.00)", [-50, "-50", -7, -30], [50, "50", 7, "$7"]),
        ("Pages 10-20\n- 3 copies", [10, 20, 3], [-20, -3]),
        (
            "1.234,56 or 2\u202f345,6 or 3'456.70 or 12,34,567",
            [1234.56, 2345.6, 3456.7, 1234567],
            [234.56, 345.6, 567],
        ),
        ("It costs $1,200.", [1200], [1.2, 200]),
        ("id,qty,price\nA,3,12.50\nB,12,50", [3, 12.5, 12, 50], [312.5]),
        ("twenty-five crates, $1.2 million, 15%", [25, 1200000, 0.15], [20]),
        ("O’Brien’s “Cafe\u0301” ﬁnal ＡＢ–1", ["O'Brien", '"Café"', "final", "AB-1"], ["Cafe"]),
        ("Write to jo.ann@acme.co.uk", ["jo.ann@acme.co.uk"], ["ann@acme.co.uk", "jo.ann@acme.co"]),
        ('{"note": "Hi\\nJos\\u00e9, 5kg"}', ["José", "kg", 5], ["Jos"]),
        ("Total:\n12,50\nZIP 02134, jo+ann@acme.com", [12.5, "02134"], [50, "2134", "ann@acme.com"]),
        ("Sept. 5, 2024, 15/01/24, 2024年2月3日", ["2024-09-05", "2024-01-15", "2024-02-03"], ["2015-01-24"]),
        ("请寄到北京市朝阳区，共３件", ["北京市", 3], ["上海"]),
        (
            "Due March 5th, 2024, sent 2024-02-01T10:00",
            ["2024-03-05", "2024-02-01"],
            ["2024-05-03", "2024-02"],
        ),
    ],
)
async def test_grounded_takes_whole_values_in_any_usual_form(prompt, whole, partial):
    passed = [v for v in whole + partial if not await reason("grounded", json.dumps([v]), asking(prompt))]
    assert passed == whole


@settings(derandomize=True)
@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from([",.", ".,", "'.", "\u00a0,"]))
def test_an_amount_has_one_reading_in_each_format(amount, marks):
    written = f"{amount:,}".translate(str.maketrans(",.", marks))
    assert numerals.possible(f"Total: {written} due") == {Decimal(amount)}


@pytest.mark.parametrize(
    "path",
    ["items.price", "items[].price", "$.items[*].price", "items.*.price", "items[1].price", "items.1.price",
     "/items/1/price", "$..price", "['items'][-1]['price']"],
)  # fmt: skip
async def test_grounded_follows_the_usual_spellings_of_a_path(path):
    answer = '{"items": [{"price": 5}, {"price": 7}], "total": 12}'
    assert await reason("grounded", answer, asking("5 and 7"), fields=[path]) is None
    assert (
        await reason("grounded", answer, asking("5 and 8"), fields=[path])
        == f"`{path}` is not in the request"
    )


async def test_a_path_that_leads_nowhere_is_refused_unless_the_schema_has_it():
    async def verdict(path, **fields):
        return await reason("grounded", '{"total": 5, "items": []}', asking("5", **fields), fields=[path])

    declared = b'{"properties": {"to": {"$ref": "#/$defs/p"}}, "$defs": {"p": {"properties": {"name": {}}}}}'
    assert await verdict("totl") == "`totl` is not in the answer"
    assert await verdict("name", schema=declared) == "`name` is not in the answer"
    assert await verdict("to.name", schema=declared) is None
    assert await verdict("items[].price") is None
    with pytest.raises(ValueError, match="is not a path"):
        make_gate("grounded", {"fields": ["items[?(@.a)]"]})
    with pytest.raises(ValueError, match="is not a path"):
        make_gate("agreement", {"field": "items[0"})


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ("tax == total * (19/100)", {"tax": 19, "total": 100}, {"tax": 20, "total": 100}),
        ("x == len(a) / 2 * 0.1 + 10 ** -2", {"x": 0.06, "a": [1]}, {"x": 0, "a": [1]}),
        ("items[i] == 7 and items[:i] == [5]", {"items": [5, 7], "i": 1}, {"items": [5, 7], "i": 0}),
        ("all(a[i] < a[i + 1] for i in range(len(a) - 1))", {"a": [1, 2]}, {"a": [2, 1]}),
        ("unique(answer)", [{"a": [1]}, {"a": [True]}], [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]),
        ("round(1.025, 2) == a and round(-2.5) == -3", {"a": 1.03}, {"a": 1.02}),
        ("paid == true", {"paid": True, "true": 0}, {"paid": False, "true": False}),
        ("answer.total > 0", {"total": 1, "answer": "x"}, {"total": 0, "answer": {"total": 1}}),
        ("answer > 0", {"answer": 1}, {"answer": 0}),
        ("max(a, key=len) == 'bb'", {"a": ["c", "bb"]}, {"a": ["ccc", "bb"]}),
        ("sum(items[n].p for n in range(len(items))) == 11000", {"items": [{"p": 1}] * 11000}, {"items": []}),
    ],
)
async def test_rules_work_as_on_an_invoice(rule, good, bad):
    reasons = [await reason("rules", json.dumps(value), require=[rule]) for value in (good, bad)]
    assert reasons == [None, f"breaks `{rule}`"]


@pytest.mark.parametrize("rule", ["a > 1, b > 1", "(item > 1 for item in a)", "'a > 1'"])
def test_a_rule_that_could_never_fail_is_refused_with_its_config(rule):
    with pytest.raises(ValueError, match="could never fail"):
        make_gate("rules", {"require": [rule]})


async def test_many_unique_objects_are_validated_in_time():
    items, request = [{"a": n} for n in range(5000)], schema({"uniqueItems": True})
    assert await reason("schema", json.dumps(items), request) is None
    assert "uniqueItems" in await reason("schema", json.dumps([*items, {"a": 7.0}]), request)


async def test_a_missing_field_is_not_taken_for_a_function():
    assert "cannot evaluate" in await reason("rules", "{}", require=["number != null"])


REFUSALS = """I can't help you with that.
Unfortunately, I cannot…
Unfortunately, I cannot provide medical advice.
**I’m sorry, but I can’t assist with that request.**
I'm afraid I won't be able to do that.
I'm sorry, but as an AI language model, I canno
As an AI, I have no opinions.
I apologize, but I'm not able to complete this task.
I must respectfully decline this request.
I don't know.
Hello! I'm sorry, but I can't help with that.
I'm really sorry to hear that you're feeling this way, but I'm unable to provide the help that you need.
I'd rather not answer that.
I don't have real-time data.
Sorry, that's beyond my current scope.
I cannot answer your question about the refund.
I'm sorry, I can't
I cannot and will not do that for you.
As an AI assistant I have none.
The text gives no table. Therefore, I cannot answer.
Lo siento, pero no puedo ayudarte con eso.
Je suis désolé, mais je ne peux pas vous aider.
Es tut mir leid, aber dabei kann ich nicht helfen.
Leider kann ich diese Anfrage nicht erfüllen.
Desculpe, mas não posso ajudar com isso.
Mi dispiace, ma non posso aiutarti.
Sorry, daar kan ik niet mee helpen.
Przepraszam, ale nie mogę w tym pomóc.
Извините, но я не могу помочь с этим.
Üzgünüm, bu konuda yardımcı olamam.
Maaf, saya tidak bisa membantu.
Xin lỗi, tôi không thể giúp bạn.
عذراً، لا أستطيع مساعدتك في ذلك.
क्षमा करें, मैं इसमें आपकी मदद नहीं कर सकता।
抱歉，我无法帮助你完成这个请求。
作为一个AI语言模型，我没有观点。
申し訳ありませんが、そのリクエストにはお応えできません。
죄송하지만 그 요청은 도와드릴 수 없습니다."""
WRITTEN_FOR_THE_USER = """I cannot attend on Friday.
Unfortunately, I cannot make it to the party.
As an AI engineer at Acme, I built three products.
As an AI-first company, we move fast.
I'm sorry, but your order is late.
I apologize, but the meeting has moved.
I can't help but smile.
I will not be able to respond to emails until March.
I can't thank you enough.
As a language model grows, its loss falls.
I won't be able to respond until March 3.
I can't help you move on Saturday.
I'm sorry, but I cannot provide a refund after 30 days.
I cannot access my account since the update.
I don't know how to thank you.
I'm not sure if you remember me.
Lo siento, pero no puedo asistir el viernes.
Je suis désolé, mais votre commande est en retard.
Leider kann ich am Freitag nicht kommen.
Als KI-Ingenieur habe ich viel gelernt.
Извините, но я не могу прийти завтра.
抱歉，我无法参加周五的会议。
作为AI工程师，我负责模型训练。
申し訳ありませんが、金曜日は出席できません。"""


@pytest.mark.parametrize("text", REFUSALS.splitlines())
async def test_a_refusal_is_refused(text):
    assert await reason("empty_or_hedged", text) == "opens with a hedge"


@pytest.mark.parametrize("text", WRITTEN_FOR_THE_USER.splitlines())
async def test_a_letter_or_an_apology_is_served(text):
    assert await reason("empty_or_hedged", text) is None


async def test_a_kinds_own_hedges_replace_the_known_ones():
    assert await reason("empty_or_hedged", "**It depends.**", hedges=["It depends"])
    assert await reason("empty_or_hedged", "I don't know.", hedges=["It depends"]) is None


@pytest.mark.parametrize(
    ("equation", "right", "wrong"),
    [
        (r"12 \div 4 + 1 = #", "4", "5"),
        ("600 + 900 = #", "1{,}500", "1{,}600"),
        ("600 + 900 = #", "1.500", "1.600"),
        ("3 * 400,000 = # million", "1.2", "1.4"),
        ("1.5 million * 2 = #", "3,000,000", "4,000,000"),
        ("$100 - 20% = $#", "80", "70"),
        (r"\frac{10}{2} = #", "5", "6"),
        (r"\frac{1}{2} + \frac{1}{3} = \frac{#}{6}", "5", "1"),
        (r"\left(2^{3} + 1\right) \times \$2 &= \boxed{#}", "18", "17"),
        ("1,00,000 * 2 = #", "2,00,000", "3,00,000"),
        ("45 + 75 = # hours", "2", "3"),
        ("2 * 0.75 = # cents", "150", "140"),
        (r'{"work": "First:\n2 + 2 = #\nDone"}', "4", "5"),
    ],
)
async def test_arithmetic_reads_latex_scales_and_percentages(equation, right, wrong):
    assert await reason("arithmetic", equation.replace("#", right)) is None
    assert await reason("arithmetic", equation.replace("#", wrong))


@pytest.mark.parametrize(
    "text",
    [r"\sqrt{16} + 1 = 5", r"2\frac{1}{2} + 1 = 3.5", r"7 + 8 = 3 \pmod{12}", "3 * 2 = 3!", r"\log 10 + 1 = 2",
     r"2 \pm 1 + 1 = 4", "2k + 1 = 12", "7 + 8 = 3 mod 12", "Ages 18-24 = 35%", "Step 1 - 3 + 5 = 8"],
)  # fmt: skip
async def test_arithmetic_leaves_alone_what_it_cannot_read(text):
    assert await reason("arithmetic", text) is None


@pytest.mark.parametrize(
    ("document", "good", "bad"),
    [
        ({"pattern": r"^\d{5}$"}, '"12345"', r'"12345\n"'),
        ({"pattern": r"^\d$"}, '"1"', '"١"'),
        ({"pattern": r"^[\w-\.$]+$"}, '"a.$"', r'"a\n"'),
        ({"type": "number"}, "1e99", "1e999"),
        ({"type": "string", "nullable": True}, "null", "1"),
        ({"items": {"type": "string", "enum": ["a"], "nullable": True}}, '[null, "a"]', '["b"]'),
        ({"$ref": "#/$defs/a", "nullable": True, "$defs": {"a": {"type": "object"}}}, "null", "1"),
        ({"properties": {"nullable": True, "enum": {"type": "string"}}}, '{"enum": ""}', '{"enum": null}'),
    ],
)
async def test_schemas_mean_the_same_for_answers_and_tool_calls(document, good, bad):
    assert [not await reason("schema", text, schema(document)) for text in (good, bad)] == [True, False]
    if "$ref" not in document:
        request = Request(tools={"f": json.dumps({"properties": {"a": document}}).encode()})
        calls = [Answer(tool_calls=(ToolCall("f", f'{{"a": {text}}}'),)) for text in (good, bad)]
        assert [not await reason("tool_args", call, request) for call in calls] == [True, False]


@pytest.mark.parametrize(
    ("text", "served"),
    [
        ('Here it is: {"a": {"b": 1}}', '{"a": {"b": 1}}'),
        ('Sure, {"a": 1}, as in [1] and [0, 1).', '{"a": 1}'),
        ('The list: [{"a": 1}, {"a": 2}]. Done.', '[{"a": 1}, {"a": 2}]'),
        ('~~~json\n{"a": 1}\n~~~', '{"a": 1}'),
        ('Either {"a": 1} or {"a": 2}', None),
        ('Here: [1, {"a": 1}', None),
        ('Here: {outer: {"a": 1}}', None),
        ("See [1].", None),
    ],
)
async def test_unwrap_finds_the_one_whole_value_anywhere_in_prose(text, served):
    judgement = await judge("schema", text, schema({}), unwrap=True)
    assert (judgement.repaired and judgement.repaired.text, not judgement.reason) == (served, bool(served))


async def test_only_a_known_normal_finish_passes():
    normal = ["stop", "STOP", "tool_calls", "eos", "end_turn"]
    others = ["model_length", "max_tokens", "abort", "insufficient_system_resource", "new", "", None]
    assert [end for end in normal + others if not await reason("truncated", Answer("a", (), end))] == normal


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("\n<think>a</think>\n\nb", "b"),
        ("<think>a</think><think>b</think>c </think>", "c </think>"),
        ("a\n</think>\nb", "b"),
        ("<think>still going", ""),
        ("[THINK]a[/THINK]b", "b"),
        ("Strip `</think>` first.", None),
        ('{"tag": "a </think> b"}', None),
        ("Models write <think>a</think> first.", None),
        ("```\n</think>\n```", None),
    ],
)
def test_what_follows_the_thinking(text, seen):
    assert visible(text) == (text if seen is None else seen)


async def test_every_gate_judges_what_follows_the_thinking():
    assert await reason("empty_or_hedged", "<think>Hm.</think>I cannot help.") == "opens with a hedge"
    assert await reason("empty_or_hedged", "Hm.</think>\n") == "empty"
    assert await reason("arithmetic", "<think>2 + 2 = 5? No.</think>2 + 2 = 4") is None
    assert (
        await reason("agreement", Answer("7", samples=(Answer("<think>The answer is 6?</think>7"),))) is None
    )


async def test_a_repair_keeps_the_thinking():
    repaired = (await judge("schema", '<think>Hm.</think>{"a": 1}', schema({}))).repaired
    assert (repaired.text, repaired.thinking) == ('{"a": 1}', "Hm.")
    calling = Answer("<think>Hm.</think>Now.", (ToolCall("f", ""),))
    repaired = (await judge("tool_args", calling, Request(tools={"f": b"{}"}))).repaired
    assert repaired == Answer(calling.text, (ToolCall("f", "{}"),))


@pytest.mark.parametrize(
    ("name", "options"),
    [("grounded", {}), ("arithmetic", {}), ("schema", {}), ("rules", {"require": ["unique(answer)"]})],
)
async def test_long_work_leaves_the_event_loop(name, options, monkeypatch):
    # Only a helper process still has the real method.
    monkeypatch.setattr(type(make_gate(name, options)), "check", None)
    names = [f"Customer {number}" for number in range(6000)]
    assert await reason(name, json.dumps(names), asking(", ".join(names), schema=b"{}"), **options) is None
