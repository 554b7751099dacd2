import pytest

from foreseal.api import studies


def test_an_interrupt_inside_an_import_is_still_an_interrupt(cli, monkeypatch):
    class Interrupted:
        def __set_name__(self, owner, name):
            raise KeyboardInterrupt

    monkeypatch.setattr(studies, "audit", lambda _: type("Made", (), {"part": Interrupted()}))
    stopped = cli("audit", "study.toml")
    assert (stopped.status, "interrupted" in stopped.err) == (130, True)


def test_a_bug_is_not_taken_for_an_interrupt(cli, monkeypatch):
    def broken(_):
        raise RuntimeError("a bug")

    monkeypatch.setattr(studies, "audit", broken)
    with pytest.raises(RuntimeError, match="a bug"):
        cli("audit", "study.toml")


def test_two_values_after_one_option_are_told_to_repeat_it(cli):
    refused = cli("mask", "texts.csv", "--entities", "a.csv", "b.csv")
    assert refused.status == 2
    assert "b.csv" in refused.err
    assert "Repeat an option" in refused.err
