"""Parse a user's YAML. Nothing is ever evaluated."""

from typing import Any

import yaml

from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.literals import MAX_DEPTH


class _Loader(yaml.SafeLoader):
    """Keeps a time such as 4:00:00 as text. YAML would read it as a number in base 60."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_time = isinstance(value, str) and ":" in value
        return self.DEFAULT_SCALAR_TAG if is_time else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


def parse_yaml(text: str, path: PathLike) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise InputError(f"{path} uses an alias or is nested over {MAX_DEPTH} deep. Write the values out.")
        root = yaml.compose(text, yaml.SafeLoader)
        if isinstance(root, yaml.MappingNode):
            keys = [key.value for key, _ in root.value]
            for key in keys:
                if keys.count(key) > 1:
                    raise InputError(f"{path} gives {key} twice.")
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
