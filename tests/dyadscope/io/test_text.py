import contextlib
import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dyadscope import limits
from dyadscope.errors import InputError
from dyadscope.io.text import decode, parse_yaml, read_json, read_yaml

WORDS = st.text(st.sampled_from('[]{}"\\:,#&*!- aé0€'), max_size=6)
TREES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3), max_leaves=6)


def saved(folder, text):
    (folder / "file").write_text(text)
    return folder / "file"


@given(
    st.sampled_from(
        ["José", "regard_mère", "Ø1", "µs", "“smile”", "€", "Zoë", "½", "ÉÈ", "わらう", "微笑", "미소"]
    ),
    st.sampled_from(["{}", "label,start_s\n{},1\n", '{{"label": "{}"}}', "{};1,5\n" + "007;2\n" * 400]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_with_a_single_accent_is_read_as_typed(word, layout, encoding):
    assert decode(layout.format(word).encode(encoding), "file") == layout.format(word)


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cf"]), max_size=12))
def test_utf_8_is_never_garbled(label):
    text = f"label,start_s,end_s\n{label},1,2\n"
    assert decode(text.encode(), "file") == text


@given(st.lists(WORDS, min_size=limits.DEPTH + 1, max_size=limits.DEPTH + 1))
def test_json_may_be_nested_up_to_the_limit_whatever_its_strings_hold(tmp_path_factory, words):
    folder, value = tmp_path_factory.getbasetemp(), None
    for word in words[1:]:
        value = {word: value} if len(word) % 2 else [word, value]
    assert read_json(saved(folder, json.dumps(value))) == value
    with pytest.raises(InputError, match="nested past the limit of 64"):
        read_json(saved(folder, json.dumps([words[0], value])))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": 1, "a": 2}', "'a' is given twice"),
        ('{"a": 1,\n}', "line 2, column 1"),
        ("9" * 5000, "thousands of digits"),
        (r'["\ud83d"]', "half of a character"),
        ("[" * 100_000, "nested past"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_json_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_json(saved(tmp_path, text))


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
MERGES = "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12))


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LAUGHS, "aliases written out"),
        (MERGES, "aliases written out"),
        (f"a: &a {'x' * 10_000}\nb: [{'*a,' * 200}]", "aliases written out"),
        ("&a [*a]", "nested past"),
        ("[" * 70 + "]" * 70, "nested past"),
        ("- " * 5000, "nested past"),
        ("#" * (limits.YAML_BYTES + 1), "limit of 1 MB"),
        ("a: 1\nb: 2\na: 3", "'a' is given twice"),
        (r'a: "\ud83d"', "half of a character"),
        ("a:\n\tb: 1", "line 2"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_yaml_is_named(tmp_path, text, words, typed):
    with pytest.raises(InputError, match=words):
        read_yaml(saved(tmp_path, text), typed)


def test_yaml_runs_nothing_and_keeps_text_as_typed(tmp_path):
    text = f"a: !!python/object/apply:os.mkdir [{tmp_path}/made]\nb: [007, no, 1e3, '${{oc.env:HOME}}']"
    assert parse_yaml(text, "file")["b"] == ["007", "no", "1e3", "${oc.env:HOME}"]
    with pytest.raises(InputError, match="python/object"):
        parse_yaml(text, "file", typed=True)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("typed", [False, True])
def test_yaml_merges_keys(typed):
    assert parse_yaml("a: &a {b: c, d: e}\nf: {<<: *a, d: g}", "file", typed)["f"] == {"b": "c", "d": "g"}


@given(TREES, st.booleans())
def test_yaml_reads_back(tree, typed):
    assert parse_yaml(yaml.safe_dump(tree), "file", typed) == tree


SCRAPS = ["a", ": ", "- ", "\n", " ", "[", "]", "{", "}", ",", "&a ", "*a ", "<<", "? ", '"', "\\U", "f" * 8]
TAGS = [f"!!{tag} " for tag in ("int", "bool", "float", "timestamp", "set", "omap", "binary", "map")]


@given(st.lists(st.sampled_from(SCRAPS + TAGS), max_size=10), st.booleans())
def test_any_yaml_gives_a_value_or_a_message(scraps, typed):
    with contextlib.suppress(InputError):
        assert "<yaml" not in repr(parse_yaml("".join(scraps), "file", typed))


@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_a_file_that_is_huge_or_never_ends_is_not_opened(tmp_path, read):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a file"):
        read(tmp_path / "pipe")
    os.truncate(saved(tmp_path, ""), limits.JSON_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path / "file")
