"""Values that TOML or pydantic would take, and earmark must not."""

import pytest

from earmark import ConfigError, Gallery

MEMBER = 'members.mine = {{ feature = "mfcc", classifier = {{ name = "gmm", {} }} }}'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stranger_rate = true", "stranger_rate: must be a number"),
        ("stranger_rate = false", "stranger_rate: must be a number"),
        (MEMBER.format("top = true"), r"classifier\.top: must be a number"),
        (MEMBER.format(f"top = {2**63}"), r"members\.mine\.classifier\.top: a number is too large"),
        (f"stranger_rate = 0x{'f' * 5000}", "stranger_rate: a number is too large"),
        (f"stranger_rate = {'9' * 5000}", "a number is too large"),
    ],
    ids=lambda text: text[:40],
)
def test_a_switch_or_a_huge_integer_for_a_number(tmp_path, line, message):
    (config := tmp_path / "mine.toml").write_text(f'extends = "default"\n{line}')
    with pytest.raises(ConfigError, match=rf"mine\.toml: .*{message}"):
        Gallery.create(tmp_path / "mine.earmark", config)


def test_a_switch_for_the_stranger_rate_of_one_use(gallery):
    with pytest.raises(ConfigError, match="not True"):
        Gallery.open(gallery.path, stranger_rate=True)
