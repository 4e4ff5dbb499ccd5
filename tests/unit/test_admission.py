import json
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve_app.api import admission
from serve_app.api.admission import Admission, decode
from serve_app.config.settings import Limits
from serve_app.core.errors import ApiError

MB = 2**20
texts = st.text(',[]{}"\\ a\n', max_size=12)
documents = st.recursive(
    texts | st.none() | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
    max_leaves=8,
)


def values_within(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + values_within(child) for child in children)


@given(st.dictionaries(texts, documents, max_size=3), st.sampled_from([None, 1]))
def test_only_values_count_towards_the_limit_of_values(body, indent):
    raw, values = json.dumps(body, indent=indent).encode(), values_within(body)
    with pytest.MonkeyPatch.context() as patch:
        for limit in (values, values - 1):
            patch.setattr(admission, "MAX_VALUES", limit)
            assert admission._has_too_many_values(raw) == (limit < values)


def test_a_long_prompt_of_csv_is_one_value():
    body = {"messages": [{"role": "user", "content": '1,"2",[3,{4,5\\\n' * 300_000}]}
    assert decode(json.dumps(body).encode()) == body


def admitted(room, stack, key, requests, size):
    count = 0
    with suppress(ApiError):
        while count < requests:
            with ExitStack() as attempt:
                room.hold(attempt.enter_context(room.admit(key)), size)
                stack.push(attempt.pop_all())
            count += 1
    return count


@pytest.mark.parametrize(("size", "first", "all_"), [(32 * MB, 7, 8), (1, 2187, 2500)])
def test_no_key_takes_all_the_room_unless_it_is_the_only_key(size, first, all_):
    shared = Admission(Limits(), lambda: True)
    for _ in range(2):
        with ExitStack() as stack:
            assert admitted(shared, stack, "greedy", 9999, size) == first
            assert admitted(shared, stack, "other", 1, size) == 1
    with ExitStack() as stack:
        assert admitted(Admission(Limits(), lambda: False), stack, "only", 9999, size) == all_
