import json
import pkgutil
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gates
from gates.base import Answer, CodeTests, Request
from gates.reading import json_text
from gates.reading.equations import equations
from gates.reading.features import features
from gates.running.chain import make_gate
from tests.support import needs

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)
answer_like = st.text('0123456789 +-*/^=().,%$<>x{}[]":#\n`e\\')


async def reason(name, text, request=None, **options):
    return (await make_gate(name, options).check(request or Request(), Answer(text))).reason


def test_gates_import_nothing_from_the_gateway():
    modules = ", ".join(f"gates.{module.name}" for module in pkgutil.iter_modules(gates.__path__))
    program = f"import sys, {modules}; sys.exit('serve_app' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@given(json_values, st.booleans())
def test_repair_loses_nothing(value, fenced):
    text = json.dumps(value, indent=1).replace("\\\\", "\\u005c").replace("\\n", "\n").replace("\\t", "\t")
    parsed, repaired = json_text.parse(f"```json\n{text}\n```" if fenced else text)
    assert parsed == json.loads(repaired) == value


@given(st.dictionaries(st.text(), json_values, min_size=1), st.data())
def test_json_cut_short_is_never_guessed_at(value, data):
    text = json.dumps(value)
    with pytest.raises(ValueError):  # noqa: PT011
        json_text.parse(text[: data.draw(st.integers(0, len(text) - 1))])


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("So 1,200 \N{MULTIPLICATION SIGN} 3 = $3,600.", [True]),
        ("9 * $2 = $<<9*2=19>>18", [True, False]),
        ("10 / 3 = 3.33 and 10 / 3 = 3.5", [True, False]),
        ("3 + 4 = 7 * 2 = 14", [True, True]),
        ("1/4 = 25%, 20% * 50 = 10, 100% / 20% = 5", [True, True, True]),
        ("- 5 x 6 = 31", [False]),
        ("2 - 5 = -3", [True]),
        ("2x + 3 + 4 = 9", []),
        ("1 hour + 30 minutes = 90 minutes", []),
        ("half of 8 + 2 = 6", []),
        ("5 + 5 = 2y", []),
        ("9^9^9^9 = 1, 1/0 = 5, __import__('os') = 1", []),
        ("(" * 500 + "1+1" + ")" * 500 + " = 3", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_equations_are_recomputed_only_where_they_are_plain(text, results):
    assert list(equations(text)) == results


@given(st.integers(0, 10**6), st.integers(1, 10**3), st.integers(1, 99))
def test_a_product_holds_exactly_when_it_is_right(a, b, error):
    assert list(equations(f"So {a:,} * {b} = {a * b:,}. Also {a} * {b} = {a * b + error}.")) == [True, False]


@given(answer_like | st.text(), answer_like)
def test_any_text_has_finite_features(text, question):
    found = features(Request((("user", question),)), Answer(text, samples=(Answer(question),)))
    assert all(abs(value) < 100 for value in found.values())


@given(st.lists(st.decimals(0, 10**6, places=2), max_size=8))
async def test_line_items_add_up_to_the_cent(prices):
    items = ", ".join(f'{{"price": {price}}}' for price in prices)
    rule = ["sum(item.price for item in items) * 1.1 == total + total * 0.1"]
    assert await reason("rules", f'{{"items": [{items}], "total": {sum(prices)}}}', require=rule) is None
    assert await reason(
        "rules", f'{{"items": [{items}], "total": {sum(prices) + Decimal("0.01")}}}', require=rule
    )


async def test_prose_around_json_is_dropped_only_on_request_and_only_if_the_object_is_plain():
    request, wrapped = Request(schema=b"{}"), 'First, $x^{2}$.\n```json\n{"a": 1}\n```\nDone.'
    assert await reason("schema", wrapped, request) == "not valid JSON"
    verdict = await make_gate("schema", {"unwrap": True}).check(request, Answer(wrapped))
    assert verdict.repaired.text == '{"a": 1}'
    for unclear in ('Either\n{"a": 1}\nor\n{"a": 2}', '[\n{"a": 1}, {"b"', 'Here:\n{"a": {"b": 1}, "c'):
        assert await reason("schema", unclear, request, unwrap=True)


async def test_a_rule_can_reach_nothing_but_the_answer():
    assert "cannot evaluate" in await reason("rules", "{}", require=["answer.__class__"])
    with pytest.raises(ValueError, match="may call only"):
        make_gate("rules", {"require": ["open('x')"]})


async def test_grounding_ignores_case_spacing_and_number_format():
    request = Request((("user", "Send two crates to ACME  Corp for $1,250.50, ref 0071."),))
    assert (
        await reason("grounded", '{"to": "Acme corp", "n": 2, "sums": [1250.5, "1250.50", "0071"]}', request)
        is None
    )
    assert await reason("grounded", '{"lines": [{"sum": 125}]}', request, fields=["lines.sum"])


class TestSandbox:
    @pytest.fixture(autouse=True)
    def _needs_bubblewrap(self):
        needs.program("bwrap")

    async def run(self, code, **options):
        return await reason("tests", code, Request(tests=CodeTests(visible=("assert ok",))), **options)

    async def test_it_has_no_network_host_files_or_environment(self, provider, tmp_path, monkeypatch):
        monkeypatch.setenv("A_SECRET", "x")
        (file := tmp_path / "secret").write_text("x")
        assert (
            await self.run(
                f"import os\nok = not os.path.exists({str(file)!r}) and 'A_SECRET' not in os.environ"
            )
            is None
        )
        assert (
            await self.run(
                f"import socket\nok = socket.socket().connect_ex(('127.0.0.1', {provider.port})) != 0"
            )
            is None
        )

    @pytest.mark.parametrize(
        "code",
        [
            "ok = bytearray(600 * 2**20)",
            "ok = open('/tmp/big', 'wb', 0).write(bytes(2**25)) == 2**25",
            "ok = open('/dev/shm/x', 'w')",
            "import os, time\nfor _ in range(20):\n    if not os.fork(): time.sleep(3); os._exit(0)\nok = True",
            "import os\nos._exit(0)",
            "print('x' * 10**7)\nok = False",
        ],
    )
    async def test_code_that_oversteps_or_cheats_fails(self, code):
        assert await self.run(code) in ("the code does not run", "a test failed")

    async def test_time_is_limited(self):
        assert await self.run("while True: pass", timeout_s=0.3) == "the tests ran past 0.3 s"

    def test_it_works_for_a_user_who_is_not_root(self):
        program = (
            "import asyncio, os, encodings.ascii, concurrent.futures.thread\n"
            "from gates.running.sandbox import Sandbox\n"
            "if not os.geteuid(): os.setgid(1234); os.setuid(1234)\n"
            "print(asyncio.run(Sandbox(timeout_s=9, memory_mb=99, processes=2).run('print(6 * 7)', b'')))"
        )
        assert subprocess.check_output([sys.executable, "-c", program], text=True) == "b'42\\n'\n"
