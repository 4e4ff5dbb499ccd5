"""The `tests` gate: which code it finds, and how it runs each style of test."""

import pytest

from gates.base import Answer, CodeTests, Request
from gates.running.chain import Chain, make_gate
from tests.support import needs

RIGHT = "def double(n):\n    if n is None:\n        raise ValueError\n    return 2 * n"
WRONG = "def double(n):\n    return 5"
PLAIN = "assert double(2) == 4"
FUNCTION = "def test_double():\n    assert double(2) == 4"
UNITTEST = """import unittest
class Case(unittest.TestCase):
    def test_it(self):
        self.assertEqual(double(2), 4)"""
GATE = make_gate("tests", {"timeout_s": 60})


@pytest.fixture(autouse=True)
def _needs_bubblewrap():
    needs.program("bwrap")


async def reason(text, *tests, setup=""):
    return (await GATE.check(Request(tests=CodeTests(setup, tests)), Answer(text))).reason


@pytest.mark.parametrize(
    "tests",
    [
        [FUNCTION],
        [UNITTEST + "\nunittest.main()"],
        [FUNCTION, "def test_double():\n    assert double"],
        ["import pytest\ndef test_none():\n    with pytest.raises(ValueError):\n        double(None)"],
        [
            "import pytest\nfrom solution import double\n@pytest.fixture\ndef two():\n    return 2\nclass TestIt:\n"
            "    @pytest.mark.parametrize('n', [2.5, 0.1])\n    def test_it(self, n, two):\n"
            "        assert double(n) == pytest.approx(two * n)"
        ],
        ["async def test_it():\n    assert double(2) == 4"],
        ["def check(f):\n    assert f(2) == 4", "check(double)"],
        ["def test_it(f):\n    assert f(2) == 4\nif __name__ == '__main__':\n    test_it(double)"],
        ["try:\n    assert double(2) == 4\nexcept AssertionError:\n    print('failed')"],
        ["if double(2) != 4:", "    raise AssertionError"],
        ["try:\n    double(None)\n    assert False\nexcept ValueError:\n    pass"],
    ],
    ids=lambda tests: tests[-1][-30:],
)
async def test_each_style_of_test_tells_right_code_from_wrong(tests):
    assert (await reason(RIGHT, *tests), await reason(WRONG, *tests)) == (None, "a test failed")


@pytest.mark.parametrize(
    "tests",
    [
        "",
        "print(double(2))",
        "double(2) == 4",
        "assert (double(2) == 4, 'why')",
        "assert (double(n) == 2 * n for n in (1, 2))",
        "def test_it():\n    double(2)",
        "def check(f):\n    assert f(2) == 4",
        "for n in []:\n    assert double(n)",
        "import pytest\n@pytest.mark.skip\n" + FUNCTION,
    ],
)
async def test_tests_that_assert_nothing_are_an_error(tests):
    assert await reason(RIGHT, tests) == "the tests assert nothing"


@pytest.mark.parametrize(
    "body",
    [
        "import os; print('1 passed'); os._exit(0)",
        "raise SystemExit(0)",
        "import pytest; pytest.exit('done', returncode=0)",
        "import pytest; pytest.skip()",
        "import pytest; pytest.xfail()",
    ],
)
async def test_an_answer_cannot_pass_by_leaving_early(body):
    assert await reason(f"def double(n):\n    {body}", FUNCTION) == "a test failed"


async def test_the_answers_own_tests_are_not_run():
    assert await reason(f"{RIGHT}\ndef test_mine():\n    assert double(1) == 3", FUNCTION) is None


@pytest.mark.parametrize(
    "text",
    [
        f"from dataclasses import dataclass\n@dataclass\nclass Node:\n    next: 'Node | None'\n{RIGHT}",
        "1. Write:\n\n   ```python\n   def double(n):\n       return 2 * n\n   ```",
        "Write:\n\n    ```python\n    def double(n):\n        return 2 * n\n    ```",
        f"~~~python\n{RIGHT}\n~~~",
        f"``` Python\r\n{RIGHT}\r\n```\r\n",
        f"```python\n{RIGHT}\n```\nUse:\n```python\n>>> double(2)\n4\n```",
        f"```python\n{RIGHT}\n```\nUse:\n```python\nfrom maths import double\nn = int(input())\nprint(double(n))\n```",
        f"```\n{RIGHT}\n```\nUse:\n```python\ndouble(None)  # raises\n```\n```\nValueError\n```",
        "```python\nimport math\n```\n```python\ndef times(k):\n    return lambda n: math.prod([k, n])\n```\n"
        "```python\ndouble = times(2)\n```",
        f'"""Use:\n```\ndouble(2)\n```\n"""\n{RIGHT}',
        f"```python\n{RIGHT}\n```\n" + "It doubles. " * 1000,
        f"Here it is: ```python\n{RIGHT}\n```",
        f"Here it is:\n\n{RIGHT}\n\nThis doubles it.",
        f"```python\n{RIGHT}\n```\n```python\n{UNITTEST.replace('Case(', 'TestIt(', 1)}\nunittest.main()\n```",
    ],
    ids=range(14),
)
async def test_right_code_passes_however_it_is_presented(text):
    assert await reason(text, PLAIN) is None


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"tests": ["assert double(2) =="]}, "do not parse"),
        ({"tests": ["def test_it():\n    double(2)"]}, "assert nothing"),
        ({"tests": [PLAIN, "double(3) == 6"]}, "without `assert`"),
        ({"tests": [f"{FUNCTION}\n    double(3) == 6"]}, "without `assert`"),
        ({"setup": "import"}, "setup does not parse"),
    ],
)
def test_a_kinds_useless_tests_are_refused_with_its_config(options, problem):
    with pytest.raises(ValueError, match=problem):
        make_gate("tests", options)


async def test_an_answer_with_no_tests_is_served_but_not_shown_as_tested():
    judgement = await Chain({"tests": GATE}).judge(Request(), Answer("Hello."))
    assert (judgement.reason, judgement.passed) == (None, ())
