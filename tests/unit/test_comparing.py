import json
import math
import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates.base import Answer, Request, ToolCall
from gates.comparing import agree
from gates.reading import numerals
from gates.reading.features import features
from serve_app.learning.grading import grade
from serve_app.providers.pairs import Pair, Recorded

ESSAY = "Cities grew where rivers met, and their trade drew people from far away. " * 8
OTHER_ESSAY = "Farming came first, and towns followed wherever grain could be stored. " * 8
MINUS = "\N{MINUS SIGN}"

SAME = [
    ("0.5", r"\frac{1}{2}"),
    (f"{MINUS}5", "-5"),
    ("5 million", "5,000,000"),
    (r"\boxed{1{,}200}", "The answer is $1,200.00."),
    ("12,50 €", "€12.50"),
    ("5 kg", "5 kilograms"),
    ("1½", "3/2"),
    (r"1\frac{1}{2}", "1.5"),
    ("5²", "25"),
    (r"$\dfrac{\sqrt{3}}{3}$", "1/√3"),
    (r"\frac{25\pi}{2}", "12.5π"),
    (r"6.02 \times 10^{23}", "6.02e23"),
    ("(x+1)^2", "x**2 + 2*x + 1"),
    ("x = 5", "5"),
    ("(1/2, -11)", "(0.5, -11.000)"),
    ("2025-03-05", "March 5th, 2025"),
    ("3:30 pm", "15:30"),
    ("Paris.", "**paris**"),
    ("The closest answer is 3.46. The answer is (A).", "A"),
    (r"$\boxed{G}$", "The answer is (G)."),
    ("Final Answer: The final answer is $\\boxed{G}$", "**Answer:** (G) Osmosis"),
    (f"{ESSAY}\n<answer>\n3 1 2\n</answer>", "<answer>3 1  2</answer>"),
    ("<think>The answer is 4? No.</think>5", "5"),
    ("The answer is (C). Or the answer is (B). No. The answer is (C).", "(C)"),
    ("The answer is B. It follows from the law.", "(B)"),
    (f"The answer is (C). {ESSAY}", "(C)"),
    ("There are 12 apples.", "12"),
    ("The answer is 5 because 2 + 3 = 5.", "Reasoning: two and three\nAnswer: 5"),
    (r"She needs $\boxed{5}$ kg of flour.", "5"),
    (
        "The discount gives 1000 - 200 = 800.\nThe price to pay is $800.",
        "After the discount you pay 1000 - 200 = $800.",
    ),
    ("3 + 4 = 7\n#### 7", "She has 3 + 4 = 7 pens.\nSo after 2 days she has 7 pens."),
    ("He pays 3 * $4 = $12.", "Each costs $4, and 3 * 4 = 12.\nSo he pays $12."),
    ('{"reasoning": "2 + 3", "answer": "5 apples"}', "5"),
    ('{"reasoning": "\\(x\\)\n", "answer": "\\frac{1}{2}"}', '{"answer": 0.5}'),
    ('{"label": "spam", "rationale": "It sells."}', '```json\n{"rationale": "An ad.", "label": "spam"}\n```'),
    ('{"total": 5}', '{"total": 5.0}'),
    (ESSAY, f"{ESSAY}\n"),
]
DIFFERENT = [
    ("1/2", "1/3"),
    (f"{MINUS}5", "5"),
    ("5 million", "5 billion"),
    (r"\boxed{5} million", r"\boxed{5} billion"),
    ("5 kg", "5 g"),
    (r"\boxed{5} million dollars", r"\boxed{5} billion dollars"),
    (r"\boxed{5} \text{ kg}", r"\boxed{5} \text{ g}"),
    (r"\boxed{5} \times 10^3", r"\boxed{5} \times 10^6"),
    (r"-\boxed{5}", r"\boxed{5}"),
    (r"€\boxed{5}", r"£\boxed{5}"),
    ("2,5", "7,5"),
    (r"\boxed{1{,}200}", r"\boxed{1{,}900}"),
    ("3:30", "9:30"),
    ("3:30 am", "3:30 pm"),
    ("March 5, 2025", "April 7, 2025"),
    ("2025-01-05", "2025-05-01"),
    ("13/01/2025", "14/02/2025"),
    ("2025-03-05 10:00 -0500", "2025-03-05 10:00 -0800"),
    ("192.168.1.1", "192.168.1.10"),
    ("Yes", "No"),
    ("Paris", "London"),
    ("5²", "52"),
    ("x^2", "x^3"),
    ("10-20", "20-30"),
    ("(1, 2)", "(2, 1)"),
    ("12345678901234567890123456789012345", "12345678901234567890123456789012346"),
    ("<answer>3 1 2</answer>", "<answer>1 3 2</answer>"),
    ("The closest answer is 3.46. The answer is (A).", "The closest answer is 3.46. The answer is (B)."),
    ('{"answer":"yes","amount":5}', '{"answer":"yes","amount":500}'),
    ('"$5"', '"€5"'),
    ('"007"', '"7"'),
    ('{"price": "$5"}', '{"price": "€5"}'),
    ('{"id": "007"}', '{"id": "7"}'),
    ('{"id": "aB3"}', '{"id": "Ab3"}'),
    ('{"due": "5 March 2025"}', '{"due": "6 March 2025"}'),
    ('{"paid": true}', '{"paid": 1}'),
    ('{"total": 5}', '{"total": null}'),
    ('{"total": 5}', '{"total": 5, "tax": 1}'),
    ('{"thinking": true, "n": 1}', '{"thinking": false, "n": 1}'),
    ('{"note": "Left at the door", "n": 1}', '{"note": "At the door", "n": 2}'),
]
UNCLEAR = [
    ("Yes, it is free for children under 12.", "No, it is not free for children under 12."),
    ("Yes, since 3 * 4 = 12.", "No, since 3 * 4 = 12."),
    ("The refund is approved for order 12.", "The refund is denied for order 12."),
    (f"{ESSAY}That was in 1850.", f"{OTHER_ESSAY}That was in 1850."),
    (f"{ESSAY}That was in 1850.", f"{OTHER_ESSAY}That was in 1900."),
    (f"{ESSAY}The answer is trade.", f"{OTHER_ESSAY}The answer is trade."),
    (f"{ESSAY}\n#### 3. Conclusion\nSo it went.", f"{OTHER_ESSAY}\n#### 3. Conclusion\nSo it went."),
    (f"The answer is 2. {ESSAY}", f"The answer is 2. {OTHER_ESSAY}"),
    ("SELECT name FROM users LIMIT 10", "SELECT id FROM orders LIMIT 10"),
    ("UPDATE t SET a = 2 * 3 WHERE id = 5", "UPDATE t SET a = 2 + 3 WHERE id = 5"),
    ("J. K. Rowling", "J. R. R. Tolkien"),
    ("The answer is J. K. Rowling.", "The answer is J. R. R. Tolkien."),
    ("Paris", "The capital is Paris."),
    ("The short answer is yes. Take up to 400 mg.", "The short answer is yes. Take up to 4000 mg."),
    ("The answer is simple. Buy.", "The answer is simple. Sell."),
    ("The answer is Mt. Everest", "The answer is Mt. Fuji"),
    ("The answer is 5 ft. 3 in.", "The answer is 5 ft. 9 in."),
    ("The answer is 3 p.m. Monday", "The answer is 3 p.m. Friday"),
    ("The answer is the one which is red", "The answer is the one which is blue"),
    ("Answer:\n1. Apples\n2. Pears", "Answer:\n1. Apples\n2. Plums"),
    ("Answer:\n3 1 2\n4 5 6", "Answer:\n3 1 2\n6 5 4"),
    ("The answer is 12. The true total is 15.", "12"),
    ("The answer is (B). Actually, (C) fits better.", "B"),
    ("You may think the answer is (B), but it is not.", "B"),
    ("Answer: A\nAnswer: A\nAnswer: B", "Answer: A\nAnswer: B\nAnswer: B"),
    ("1. Answer: 5\n2. Answer: B", "1. Answer: 7\n2. Answer: B"),
    ("amount: 5\nanswer: yes", "amount: 500\nanswer: yes"),
    ("<answer>5</answer><unit>kg</unit>", "<answer>5</answer><unit>g</unit>"),
    ('{"max-days": 5, "answer": "yes",}', '{"max-days": 9, "answer": "yes",}'),
    ("10 - 5 = 5.\nSo Ann owes Bob $5.", "10 - 5 = 5.\nSo Bob owes Ann $5."),
    ("10 - 5 = 5.\nPlan A wins by $5.", "10 - 5 = 5.\nPlan B wins by $5."),
    ("Profit or loss is 10 - 5 = 5.\nA profit of $5.", "Profit or loss is 10 - 5 = 5.\nA loss of $5."),
    ("The width is 2 * 3 = 6\nThe height is 2 * 4 = 8", "The width is 3 * 3 = 9\nThe height is 2 * 4 = 8"),
    ("It takes 2 and a half hours.", "2"),
    ("It has 5 volts across it.", "5 amps"),
    ("5 Millionen", "5"),
    ("3 quarters", "3"),
    ("MW", "mW"),
    ("f(g(x))", "g(f(x))"),
    ("cd ..", "cd ."),
    ("The answer is (I) and (J).", "The answer is (I)."),
    (r"(a) \boxed{3} (b) \boxed{5}", r"(a) \boxed{4} (b) \boxed{5}"),
    ("10 - 5 = 5.\nSo it is a profit of $5.", "10 - 5 = 5.\nSo it is a loss of $5."),
    ("1. The answer is (A).\n2. The answer is (C).", "1. The answer is (B).\n2. The answer is (C)."),
    (r"\boxed{3} and \boxed{5}", r"\boxed{5}"),
    ("The answer is (B). The answer is (C).", "(C)"),
    ("x = 2 * 3\ny = 6", "x = 2 + 4\ny = 6"),
    ("{1,2}", "{2,1}"),
    ("180 / 60 = 3.\nSo it takes 3 hours and 45 minutes.", "3"),
    ("It must be under 12.", "12"),
    ("5 or more", "5"),
    ("5 apples", "5 oranges"),
    ("5 kg", "5000 g"),
    ("50%", "0.5"),
    ("2x", "2"),
    ("0.333", "1/3"),
    ("2/4", "1/2"),
    ("2,5", "2.5"),
    ("3/4/2025", "4/3/2025"),
    ("3:30 EST", "3:30 PST"),
    ("x = 5", "y = 5"),
    ("sqrt(x^2)", "x"),
    ("10^{200} + 6", "10^{200} + 5"),
    ("9^9^9", "9^9^8"),
    ('{"summary": "Sales rose."}', '{"summary": "Sales went up."}'),
    ('{"word": "ion", "explanation": "An atom."}', '{"word": "ion", "explanation": "A fish."}'),
    ('{"reasoning": "It is so.", "answer": ""}', '{"reasoning": "It is not.", "answer": ""}'),
    ('{"version": "3.10"}', '{"version": "3.1"}'),
    ('{"amount": 5, "note": "\\(", "answer": "yes"}', '{"amount": 9, "note": "\\(", "answer": "yes"}'),
]


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        (*pair, verdict)
        for pairs, verdict in ((SAME, True), (DIFFERENT, False), (UNCLEAR, None))
        for pair in pairs
    ],
    ids=lambda value: str(value)[-30:],
)
def test_two_texts(one, other, verdict):
    assert (agree(Answer(one), Answer(other)), agree(Answer(other), Answer(one))) == (verdict, verdict)


def calling(*arguments, name="f"):
    return Answer(tool_calls=tuple(ToolCall(name, text) for text in arguments))


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        (calling('{"a": 1, "b": "x"}', "{}"), calling("", '{"b": "x", "a": 1.0}'), True),
        (calling('{"a": 1}'), calling('{"a": true}'), False),
        (calling('{"id": "007"}'), calling('{"id": "7"}'), False),
        (calling("{}"), calling("{}", name="g"), False),
        (calling("{}"), calling("{}", "{}"), False),
        (calling('{"a": 1}', '{"a": 2}'), calling('{"a": 3}', '{"a": 4}'), False),
        (calling("{}"), Answer("No."), False),
        (calling('{"query": "cheap flights"}'), calling('{"query": "low fares"}'), None),
        (calling('{"a": 1, "reasoning": "high"}'), calling('{"a": 1, "reasoning": "low"}'), None),
        (calling("ls -l"), calling("ls -la"), None),
    ],
)
def test_tool_calls(one, other, verdict):
    assert (agree(one, other), agree(other, one)) == (verdict, verdict)


def test_a_field_narrows_the_comparison_and_a_missing_one_tells_nothing():
    one, other = Answer('{"a": {"b": "$1"}, "c": 2}'), Answer('{"a": {"b": 1}, "c": 3}')
    assert [agree(one, other, field) for field in ("a.b", "c", "d")] == [True, False, None]
    assert agree(calling('{"a": 1, "b": 2}'), calling('{"a": 1, "b": 3}'), "a")


@pytest.mark.parametrize("text", ["3 + 4 = 7", "The answer is 7"])
def test_an_answer_that_was_cut_off_comes_to_nothing(text):
    assert [agree(Answer(text, finish_reason=why), Answer("7")) for why in ("stop", "length")] == [True, None]


def test_a_difference_is_found_or_doubted_however_many_fields_come_first():
    def answers(spelling, last):
        return Answer(json.dumps([{"answer": spelling}] * 50 + [{"answer": last}]))

    assert not agree(answers("5", "1"), answers("5.0", "2"))


@pytest.mark.parametrize(
    "text",
    [
        "9" * 10**6,
        "[" * 10**5,
        "[" * 900 + "1" + "]" * 900,
        "(" * 150 + "x",
        "\\boxed{" * 10**4,
        "1e" + "9" * 30,
    ],
    ids=lambda text: text[:10],
)
def test_absurd_answers_are_never_the_same_as_others(text):
    assert not agree(Answer(text), Answer(text.replace("1", "2").replace("9", "8").replace("x", "y") + " 0"))


def test_dates_are_imported_only_when_met():
    check = "import sys, gates.comparing; sys.exit('dateutil' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


seeded = settings(derandomize=True, deadline=None, max_examples=300)
PIECES = [
    *'0123456789 ,.:/-+*^(){}[]$%=\n"xe²½',
    "The answer is ",
    "\\boxed{",
    "\\frac",
    "sqrt",
    "May ",
    " pm",
    " kg",
]
known = st.sampled_from([text for pair in SAME + DIFFERENT + UNCLEAR for text in pair])
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | known,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "answer", "reasoning"]), inner)
    ),
    max_leaves=5,
).map(json.dumps)
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | known | documents | st.text()
answers = texts.map(Answer) | st.lists(documents, min_size=1, max_size=3).map(lambda given: calling(*given))


@seeded
@given(answers, answers, st.sampled_from([None, "a"]))
def test_any_two_answers_get_one_verdict_in_either_order(one, other, field):
    assert agree(one, other, field) is agree(other, one, field)
    assert agree(one, one, field) is True


@seeded
@given(st.fractions(-99, 99, max_denominator=99), st.fractions(-99, 99, max_denominator=99))
def test_fractions_are_the_same_exactly_when_equal(one, other):
    def boxed(number: Fraction):
        return Answer(rf"So \boxed{{\frac{{{number.numerator}}}{{{number.denominator}}}}}")

    assert agree(boxed(one), Answer(str(one))) is True
    assert bool(agree(boxed(one), Answer(str(other)))) == (one == other)


@seeded
@given(st.text("0123456789.,a ", max_size=20))
def test_features_count_the_numbers_that_numerals_finds(question):
    found = features(Request((("user", question),)), Answer("None."))
    assert round(math.expm1(found["question_numbers"])) == len(set(numerals.written(question)))


def test_features_take_a_sample_to_agree_only_if_it_is_the_same():
    samples = tuple(map(Answer, ("0.5", "1/3", r"\frac{1}{3}", ESSAY)))
    found = features(Request(), Answer("1/2", samples=samples))
    names = ("samples_agreeing", "samples_differing", "samples_agree_on_another", "samples_without_final")
    assert [found[name] for name in names] == [0.25, 0.5, True, 0.25]


def test_unlabelled_essays_are_not_graded_although_each_is_the_same_as_itself():
    def graded(cheap, strong):
        return grade(Pair(id=1, messages=[], cheap=Recorded(text=cheap), strong=Recorded(text=strong)), None)

    assert (graded(ESSAY, OTHER_ESSAY), graded("1/2", "0.5").cheap, graded(ESSAY, "0.5")) == (
        None,
        True,
        None,
    )
