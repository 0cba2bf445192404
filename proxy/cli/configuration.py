"""The settings that the flags of `serve` and `check` give, and the table of routes that both print."""

import logging
from argparse import Namespace
from collections.abc import Iterator

from proxy.errors import CannotRun
from proxy.relay.routes import Route, Routes
from proxy.relay.sdks import connections, usual_base_path
from proxy.settings.load import load_settings, misspelt_variables
from proxy.settings.schema import Settings


def settings_from(options: Namespace) -> Settings:
    flags = {
        name: value for name, value in vars(options).items() if name in Settings.model_fields and value is not None
    }
    for route in options.route:
        name, equals, url = route.partition("=")
        if not equals or "://" in name:
            raise CannotRun("--route needs a name and a URL, like --route checkout=https://api.openai.com")
        flags.setdefault("routes", {})[name] = {"upstream": url}
    settings = load_settings(options.config, flags)
    for warning in misspelt_variables():
        logging.getLogger("tokenpulse").warning(warning)
    return settings


def route_table(routes: Routes, origin: str) -> str:
    """Each route's usual address, and under it any SDK that needs another."""
    urls = [origin + usual_base_path(route) for route in routes.all]
    name_width, url_width = max(len(route.name) for route in routes.all), max(map(len, urls))
    lines = []
    for route, url in zip(routes.all, urls, strict=True):
        lines.append(f"  {route.name:{name_width}}  base_url = {url:{url_width}}  -> {_target(route)}")
        lines += [f"  {'':{name_width}}    {replica}" for replica in route.settings.upstreams or ()]
        lines += [f"  {'':{name_width}}  {line}" for line in _other_sdks(route, origin)]
    return "\n".join(lines)


def _target(route: Route) -> str:
    settings = route.settings
    if settings.upstream:
        named_by = f", whose replicas are named by {settings.upstream_header}" if settings.upstream_header else ""
        return settings.upstream + named_by
    return f"these replicas, with routing = {settings.routing}" if settings.has_choice else "this replica"


def _other_sdks(route: Route, origin: str) -> Iterator[str]:
    for each in connections(route):
        if each.obstacle:
            yield each.obstacle.replace("`", "")
        elif each.base_path != usual_base_path(route):
            yield f"for the {each.name} SDK: {origin}{each.base_path}"
