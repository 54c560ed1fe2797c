"""Parse YAML as plain data."""

import re
from typing import Any, NoReturn

from hsri_eval.errors import InputError
from hsri_eval.files.literals import MAX_DEPTH

_YES_OR_NO = re.compile(r"(?i)(yes|no|on|off)$")


def parse_yaml(text: str, where: str) -> Any:
    """As YAML 1.2, in which a time such as 4:00:00 is text and no key may repeat. yes and no are still flags."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    def refuse_alias(node: Any) -> NoReturn:
        raise InputError(f"{where} uses an alias. Write the values out.")

    yaml: Any = YAML(typ="safe", pure=True)
    yaml.max_depth, yaml.composer.return_alias = MAX_DEPTH + 1, refuse_alias
    for first_letter in "yYnNoO":
        yaml.resolver.versioned_resolver.setdefault(first_letter, []).append(("tag:yaml.org,2002:bool", _YES_OR_NO))
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        raise InputError(f"{where}, line {error.problem_mark.line + 1} is not valid YAML: {error.problem}.") from None
    except (YAMLError, ValueError) as error:
        raise InputError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None
