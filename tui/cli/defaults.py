"""The config file's `[defaults]`, as defaults for the options of `run`."""

from typing import Any

import click
from click.core import ParameterSource

from agent_core.errors import SetupError

_NOT_SETTINGS = ("db", "tasks", "help", "debug")


class Configurable(click.Command):
    def defaults(self) -> dict[str, Any]:
        return configured_defaults(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing or set(args[:1]) & set(ctx.help_option_names):
            return super().parse_args(ctx, args)
        ctx.default_map = defaults = self.defaults()
        rest = super().parse_args(ctx, args)
        # The configured address goes with the configured model, and must not get another provider's key.
        if ctx.get_parameter_source("base_url") is ParameterSource.DEFAULT_MAP and "model" in defaults:
            providers = {model.partition(":")[0] for model in (defaults["model"], ctx.params["model"])}
            ctx.params["base_url"] = None if len(providers) > 1 else ctx.params["base_url"]
        return rest


def configured_defaults(run: click.Command) -> dict[str, Any]:
    """A key is its option's long name, with `_` or `-`."""
    from agent_core.config.files import near_match
    from agent_core.config.settings import config_path, load_config

    options = {
        option.opts[0].removeprefix("--").replace("-", "_"): option
        for option in run.params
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
            option.type_cast_value(click.Context(run), defaults[option.name])
        except click.BadParameter as error:
            raise SetupError(f"{where}: {error.message}") from None
    return defaults
