"""What bash offers after Tab."""

import pytest

ASK = """
eval "$(_KUBEREDUCE_COMPLETE=bash_source kubereduce)"
compopt() {{ echo FILES; }}
COMP_WORDS=(kubereduce {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_kubereduce_completion kubereduce
echo "${{COMPREPLY[@]}}"
"""


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ex", "explain"),
        ("tree p", "predict"),
        ("run pager", "pagerank"),
        ("run word", "FILES"),
        ("run sort -i a b --no-sp", "--no-speculation"),
        ("run sort --input a w", "FILES"),
        ("submit sort --format js", "json jsonl"),
        ("run sort --output-format p", "parquet"),
        ("run sort --laws w", "warn"),
    ],
)
def test_commands_flags_values_and_paths_are_completed(folder, words, offered):
    done = folder.paste(ASK.format(words=words))
    assert (done.stdout.strip(), done.stderr) == (offered, "")
