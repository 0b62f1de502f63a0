"""The `doctor` command."""

import typer

from diffwalker.cli.options import AsJson


def doctor(as_json: AsJson = False) -> None:
    """Check everything that diffwalker relies on here, and say how to mend what is wrong. It changes nothing.

    Example: diffwalker doctor
    """
    import asyncio

    from diffwalker.cli.output import emit, say
    from diffwalker.session.doctor import examine

    findings = asyncio.run(examine())
    for finding in findings:
        if as_json:
            emit(finding._asdict())
        else:
            say(f"{finding.level:<8} {finding.check:<9} {finding.found}")
            if finding.fix:
                say(f"{'':<18} Fix: {finding.fix}")
    if any(finding.level == "problem" for finding in findings):
        raise typer.Exit(1)
