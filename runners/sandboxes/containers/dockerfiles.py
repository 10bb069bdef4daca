"""What a Dockerfile makes the engine fetch from its own machine, where no container's firewall applies."""

import re
from collections.abc import Iterator
from string import Template


def adds_from_url(dockerfile: str) -> bool:
    """Whether an ADD may name a URL. A variable or an escape could spell one."""
    for keyword, arguments in _instructions(dockerfile):
        if keyword == "ADD":
            in_json = "[" in "".join(arguments[:1])
            if re.search(r"[:$\\]", "".join(arguments if in_json else arguments[:-1])):
                return True
    return False


def base_images(dockerfile: str) -> list[str]:
    """The images whose ONBUILD steps would run. A name keeps its `$` where an ARG does not plainly give its value."""
    images: list[str] = []
    values: dict[str, str] = {}
    stages = {"scratch"}
    for keyword, arguments in _instructions(dockerfile):
        if keyword == "ARG" and not images:
            for name, _, value in (argument.partition("=") for argument in arguments):
                values[name] = value.strip("\"'")
        elif keyword == "FROM" and arguments:
            images.append(Template(arguments[0]).safe_substitute(values))
            if images[-1] in stages:
                images[-1] = "scratch"
            stages.update(name.lower() for name in arguments[2:])
    return [image for image in images if image != "scratch"]


def _instructions(dockerfile: str) -> Iterator[tuple[str, list[str]]]:
    """Each keyword with its arguments, less any ONBUILD before it and its flags."""
    lines = dockerfile.removeprefix("\ufeff").split("\n")
    continuation = _continuation(lines)
    code = "\n".join(line for line in lines if line.strip()[:1] not in ("", "#"))
    for line in re.sub(rf"{re.escape(continuation)}[ \t\r]*\n", "", code).split("\n"):
        words = [word for word in line.split() if not word.startswith("--")]
        if words and words[0].upper() == "ONBUILD":
            words.pop(0)
        if words:
            yield words[0].upper(), words[1:]


def _continuation(lines: list[str]) -> str:
    """A directive among the first lines may choose another character to continue a line."""
    for line in lines:
        directive = re.fullmatch(r"\s*#\s*(escape|syntax|check)\s*=\s*(\S.*?)\s*", line, re.IGNORECASE)
        if directive is None:
            break
        if directive[1].lower() == "escape":
            return directive[2]
    return "\\"
