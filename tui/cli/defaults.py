"""The config file's `[defaults]`, as defaults for the options of `run`."""

from typing import Any

import click

from agent_core.errors import SetupError

_NOT_SETTINGS = ("db", "tasks", "help")


class Configurable(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and not set(args[:1]) & set(ctx.help_option_names):
            ctx.default_map = configured_defaults(self, ctx)
        return super().parse_args(ctx, args)


def configured_defaults(command: click.Command, context: click.Context) -> dict[str, Any]:
    """A key is its option's long name, with `_` or `-`."""
    from agent_core.config import config_path, load_config
    from agent_core.userfiles import near_match

    options = {
        option.opts[0].removeprefix("--").replace("-", "_"): option
        for option in command.params
        if isinstance(option, click.Option) and option.name not in _NOT_SETTINGS
    }
    defaults = {}
    for key, value in load_config().defaults.items():
        where = f"{config_path()}: defaults.{key}"
        option = options.get(key.replace("-", "_"))
        if option is None or option.name is None:
            raise SetupError(f"{where} is not an option of `cachewatch run`{near_match(key, options)}")
        items = value if isinstance(value, list) and option.multiple else [value]
        if any(isinstance(item, list | dict) for item in items):
            raise SetupError(f"{where} takes {'a list of values' if option.multiple else 'a single value'}")
        defaults[option.name] = [str(item) for item in items] if option.multiple else str(value)
        try:
            option.type_cast_value(context, defaults[option.name])
        except click.BadParameter as error:
            raise SetupError(f"{where}: {error.message}") from None
    return defaults
