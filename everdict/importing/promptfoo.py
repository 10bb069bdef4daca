"""This module puts the eval together from a promptfoo config, and writes it beside that config."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from everdict.core import limits
from everdict.core.text import as_text
from everdict.datasets.assertions import NoCounterpart
from everdict.errors import BadRequest, Conflict, listed
from everdict.importing.grading import GraderWriter
from everdict.importing.judging import JudgeWriter
from everdict.importing.models import Provider, provider_of
from everdict.importing.prompts import Prompt, PromptWriter, read_prompts
from everdict.importing.providers import Harness, HarnessWriter
from everdict.importing.source import FILE, Source, as_list, is_code, mapping
from everdict.importing.suite import Test, read_tests
from everdict.schemas.imports import ImportReport
from everdict.schemas.scores import configs_in

_READ = """description prompts providers targets tests scenarios defaultTest evaluateOptions commandLineOptions
    assertionTemplates $schema"""
_RUN_OPTIONS = {"repeat": "trials", "maxConcurrency": "concurrency"}
_ONE_LINE_CHARS = 100
_NO_AGENT = {"command": "TODO-put-your-agent-here {{task}}"}
_EVERY_TEST_MUST_PASS = "minPassRate: 1  # One failed test fails the run, as in promptfoo.\n"
_CASES_HEADING = "# Reports and judges show a case's task. The agent gets the eval's prompt, filled from the vars.\n"


def import_config(path: str | Path, name: str = "eval", *, force: bool = False) -> ImportReport:
    """Writes `NAME.yaml` and `NAME-cases.yaml` in the config's folder."""
    name = name.removesuffix(".yaml")
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise BadRequest(
            f"The name {name!r} must be a word with no folder, since the eval is written beside the config."
        )
    source = Source(Path(path))
    tests, providers, prompts = read_tests(source), _providers(source), read_prompts(source)
    prompt_writer = PromptWriter(source, tests, len(prompts))
    harness_writer = HarnessWriter(source, prompt_writer)
    variants = _variants(source, providers, prompts, harness_writer)
    judge_writer = JudgeWriter(source)
    grader_writer = GraderWriter(source, judge_writer, providers)
    for test in tests:
        grader_writer.add_graders(test)
        if source.config.get("extensions"):
            test.hold_back(source, "The extensions", "They may change a test or its verdict, and are not run.")
    judges, graders = judge_writer.judges(tests), _take_common_graders(tests)
    cases = [_case(test, list(prompt_writer.variables)) for test in tests]

    files = {f"{name}.yaml": ""}
    # Only the eval file can name local files.
    configs = [config for test in tests for grader in test.graders for config in configs_in(grader["config"])]
    if any("entrypoint" in config for config in configs):
        dataset: dict[str, Any] = {"cases": cases}
    else:
        dataset = {"file": f"{name}-cases.yaml"}
        files[dataset["file"]] = _CASES_HEADING + _as_yaml(cases)
    parts = {**_agents(variants), "graders": graders, "judges": judges, **_run_options(source), "dataset": dataset}
    document = {key: value for key, value in parts.items() if value}
    files[f"{name}.yaml"] = _heading(source) + _EVERY_TEST_MUST_PASS + _as_yaml(document)
    files |= harness_writer.adapters
    _write(source, files, force)
    return ImportReport(
        files=[str(source.path.parent / one) for one in files],
        cases=len(cases),
        variants=sum(map(len, variants.values())),
        left_out=list(source.left_out.values()),
        differences=list(source.differences.values()),
    )


def _providers(source: Source) -> list[Provider]:
    providers: list[Provider] = []
    for written in as_list(source.config.get("providers") or source.config.get("targets")):
        is_a_document = isinstance(written, str) and written.startswith(FILE) and not is_code(written)
        try:
            providers += map(provider_of, as_list(source.loaded(written) if is_a_document else written))
        except NoCounterpart as cause:
            source.leave_out(f"The provider {written}", str(cause))
    return providers


def _variants(
    source: Source, providers: list[Provider], prompts: list[Prompt], writer: HarnessWriter
) -> dict[str, dict[str, Harness]]:
    """Returns the harnesses by the provider's label, and then by the prompt's."""
    variants: dict[str, dict[str, Harness]] = {}
    labels = _distinct([provider.label or _short_name(provider) for provider in providers])
    prompt_labels = _distinct([prompt.label for prompt in prompts])
    for label, provider in zip(labels, providers, strict=True):
        for key in provider.others.keys() - {"transform", "prompts"}:
            source.leave_out(f"The setting {key} of {provider.id}", "It has no counterpart here.")
        wanted = [as_text(one).removesuffix("*") for one in as_list(provider.others.get("prompts"))] or [""]
        for prompt_label, prompt in zip(prompt_labels, prompts, strict=True):
            if not prompt.label.startswith(tuple(wanted)):
                continue
            try:
                harness = writer.harness(provider, prompt)
            except NoCounterpart as cause:
                pair = f" with the prompt {prompt_label!r}" if len(prompts) > 1 else ""
                source.leave_out(f"The provider {provider.id}{pair}", str(cause))
            else:
                variants.setdefault(label, {})[prompt_label] = harness
    if (count := sum(map(len, variants.values()))) > limits.MATRIX_VARIANTS:
        raise BadRequest(f"{source.path} has {count:,} pairs of provider and prompt, over {limits.MATRIX_VARIANTS}.")
    if not variants:
        source.leave_out("The agent", "No provider and prompt could be carried over. Write the eval's harness.")
    return variants


def _short_name(provider: Provider) -> str:
    name = re.sub(r"^(?:\w+:(?:chat|messages):|\w+://|\w+:)", "", provider.id)
    return re.sub(r"[^\w.:-]+", "-", name)[:40].strip("-.") or "agent"


def _distinct(labels: list[str]) -> list[str]:
    counts = Counter(labels)
    return [f"{label} {place}" if counts[label] > 1 else label for place, label in enumerate(labels, 1)]


def _agents(variants: dict[str, dict[str, Harness]]) -> dict[str, Any]:
    """Returns the eval's `harness` and `matrix`, with each prompt and provider written once if it can be."""
    if not variants:
        return {"harness": _NO_AGENT}
    first = next(iter(variants.values()))
    texts = {label: harness.get("params", {}).get("prompt") for label, harness in first.items()}
    bases = {label: next(iter(by_prompt.values())) for label, by_prompt in variants.items()}
    is_a_product = len(set(texts.values()) - {None}) == len(texts) and all(
        by_prompt == {name: _with_prompt(bases[label], text) for name, text in texts.items()}
        for label, by_prompt in variants.items()
    )
    matrix: dict[str, Any] = {}
    if len(texts) > 1 and is_a_product:
        bases, matrix = {label: _with_prompt(base, None) for label, base in bases.items()}, {"params.prompt": texts}
    elif any(len(by_prompt) > 1 for by_prompt in variants.values()):
        bases = {f"{label}, {name}": one for label, by_prompt in variants.items() for name, one in by_prompt.items()}
    models = [base.get("model") for base in bases.values()]
    shared = [{key: value for key, value in base.items() if key != "model"} for base in bases.values()]
    if len(bases) == 1:
        return {"harness": next(iter(bases.values())), "matrix": matrix}
    if all(models) and len(set(models)) == len(models) and all(one == shared[0] for one in shared):
        return {"harness": shared[0], "matrix": {"model": models} | matrix}
    harnesses = [{"id": label.replace("/", "-").strip()} | base for label, base in bases.items()]
    return {"matrix": {"harness": harnesses} | matrix}


def _with_prompt(harness: Harness, text: str | None) -> Harness:
    params = {key: value for key, value in (harness.get("params", {}) | {"prompt": text}).items() if value is not None}
    rest = {key: value for key, value in harness.items() if key != "params"}
    return rest | {"params": params} if params else rest


def _take_common_graders(tests: list[Test]) -> list[dict[str, Any]]:
    common = [grader for grader in tests[0].graders if all(grader in test.graders for test in tests)]
    for test in tests:
        test.graders = [grader for grader in test.graders if grader not in common]
    return common


def _case(test: Test, prompt_variables: list[str]) -> dict[str, Any]:
    shown = {name: test.columns[name] for name in prompt_variables or test.vars if test.columns.get(name, "").strip()}
    task = "\n".join(f"{name}: {value}" for name, value in shown.items()) or test.id
    # A task that spells a list of messages would be read as a conversation.
    if len(shown) == 1 and not (only := next(iter(shown.values()))).lstrip().startswith(("[", "{")):
        task = only
    case = {"id": test.id, "task": test.messages or task, "vars": test.columns, "tags": test.tags}
    return {key: value for key, value in (case | {"graders": test.graders}).items() if value}


def _run_options(source: Source) -> dict[str, Any]:
    for key in source.config.keys() - {*_READ.split(), "extensions"}:
        source.leave_out(f"The config's {key}", "It has no counterpart here.")
    options = {}
    for section in ("evaluateOptions", "commandLineOptions"):
        for key, value in mapping(source.config.get(section), section).items():
            if key in _RUN_OPTIONS:
                options[_RUN_OPTIONS[key]] = value
            else:
                source.leave_out(f"The config's {section}.{key}", "It has no counterpart here.")
    return options


def _heading(source: Source) -> str:
    lines = [as_text(source.config.get("description") or ""), f"Imported from {source.path.name}."]
    lines += [f"Not carried over: {note.what}. {note.why}" for note in source.left_out.values()]
    printable = ("".join(filter(str.isprintable, " ".join(line.split()))) for line in lines if line)
    return "".join(f"# {line}\n" for line in printable)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        """Only a short mapping goes on one line, so that a prompt is never wrapped among other keys."""
        is_long = len(str(data)) > _ONE_LINE_CHARS
        return self.represent_mapping("tag:yaml.org,2002:map", data, flow_style=False if is_long else None)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(dict, _Dumper.represent_dict)


def _as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _write(source: Source, files: dict[str, str], force: bool) -> None:
    if source.path.name in files:
        raise Conflict(f"{source.path} would be overwritten. Choose another name with --name.")
    if not force and (taken := [name for name in files if (source.folder / name).exists()]):
        raise Conflict(f"{listed(taken)} would be overwritten. Choose another name with --name, or give --force.")
    try:
        for name, text in files.items():
            (source.folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadRequest(f"Cannot write to {source.folder}: {error.strerror}.") from None
