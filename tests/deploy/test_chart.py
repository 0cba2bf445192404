import json
import re
import tomllib

import pytest
import yaml

from proxy.history.writer import MAX_WAITING_BYTES
from proxy.pipeline.shedding import MAX_REQUEST_COPY_BYTES, MAX_UNFINISHED_FRAME_BYTES, MAX_UNREAD_ANSWER_BYTES
from proxy.relay.held_body import MAX_HELD_BYTES
from proxy.settings.schema import Settings
from tests.deploy.charts import (
    CHART,
    EVERYTHING,
    EVERYTHING_FILE,
    OPEN_PATHS,
    ROOT,
    container_of,
    ingress_paths,
    pod,
    refusal,
    render,
    run,
    settings,
    variables,
)
from tests.support.programs import TOKENPULSE, program


@pytest.fixture(scope="module")
def defaults():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(*EVERYTHING)


@pytest.mark.parametrize("options", [(), EVERYTHING], ids=["defaults", "everything"])
def test_the_chart_lints(options):
    assert "0 chart(s) failed" in run(program("helm"), "lint", "--strict", CHART, *options)


def test_defaults_need_no_operator(defaults):
    assert set(defaults) == {"AdminService", "ConfigMap", "Deployment", "PodDisruptionBudget", "Service"}


def test_the_default_image_has_the_package_version(defaults):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod(defaults)["spec"]["containers"][0]["image"] == f"tokenpulse:{version}"


def test_streams_outlive_a_rollout(defaults, everything):
    for objects, delay, grace in ((defaults, 10, 910), (everything, 5, 1805)):
        assert settings(objects)["shutdown_delay_seconds"] == delay
        assert settings(objects)["shutdown_grace_seconds"] == grace
        assert pod(objects)["spec"]["terminationGracePeriodSeconds"] == grace + 30


def test_the_admin_port_stays_inside_the_cluster():
    objects = render(*EVERYTHING, "--set", "service.type=LoadBalancer")
    assert settings(objects)["admin_port"] == 9000
    assert {"name": "admin", "containerPort": 9000} in container_of(objects)["ports"]
    assert [port["targetPort"] for port in objects["Service"]["spec"]["ports"]] == ["http"]
    assert objects["AdminService"]["spec"]["type"] == "ClusterIP"
    assert objects["AdminService"]["spec"]["ports"] == [{"name": "admin", "port": 9000, "targetPort": "admin"}]
    for entry in objects["Ingress"]["spec"]["rules"][0]["http"]["paths"]:
        assert entry["backend"]["service"] == {"name": "edge-tokenpulse", "port": {"name": "http"}}


def test_the_monitor_sends_the_token_that_the_proxy_requires(everything):
    secret = {"name": "watchers", "key": "token"}
    assert variables(everything)["TOKENPULSE_ADMIN_TOKEN"] == {"secretKeyRef": secret}
    (endpoint,) = everything["ServiceMonitor"]["spec"]["endpoints"]
    assert (endpoint["port"], endpoint["authorization"]) == ("admin", {"type": "Bearer", "credentials": secret})
    assert (
        "authorization" not in render("--set", "serviceMonitor.enabled=true")["ServiceMonitor"]["spec"]["endpoints"][0]
    )


def test_a_store_is_named_by_url_or_secret(defaults, everything):
    name = "TOKENPULSE_CACHE__STORE_URL"
    assert variables(defaults) == {}
    assert variables(render("--set", "store.url=redis://valkey:6379")) == {name: "redis://valkey:6379"}
    assert variables(everything)[name] == {"secretKeyRef": {"name": "valkey", "key": "url"}}
    assert variables(everything)["TZ"] == "UTC"


def test_a_collector_is_named_in_env(everything):
    assert variables(everything)["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://127.0.0.1:4318"


def test_the_pod_is_probed_and_restricted(defaults):
    spec = pod(defaults)["spec"]
    (container,) = spec["containers"]
    assert container["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": "http"}
    assert container["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": "http"}
    assert spec["enableServiceLinks"] is False
    assert spec["securityContext"]["runAsNonRoot"] is True
    assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def test_selectors_find_their_targets(everything):
    labels = pod(everything)["metadata"]["labels"]
    assert everything["Service"]["spec"]["selector"] == labels
    for kind in ("Deployment", "PodDisruptionBudget"):
        assert everything[kind]["spec"]["selector"]["matchLabels"] == labels
    assert everything["AdminService"]["spec"]["selector"] == labels
    monitored = everything["ServiceMonitor"]["spec"]["selector"]["matchLabels"].items()
    assert monitored <= everything["AdminService"]["metadata"]["labels"].items()
    assert not monitored <= everything["Service"]["metadata"]["labels"].items()
    assert pod(everything)["spec"]["nodeSelector"] == {"pool": "edge"}


def test_the_autoscaler_owns_the_replica_count(defaults, everything):
    assert defaults["Deployment"]["spec"]["replicas"] == 1
    assert "replicas" not in everything["Deployment"]["spec"]
    assert everything["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == "edge-tokenpulse"


@pytest.mark.parametrize(("options", "route"), [((), "/openai"), (EVERYTHING, "/my.shop")])
def test_the_proxy_accepts_the_rendered_settings(options, route, tmp_path):
    file = tmp_path / "tokenpulse.toml"
    # Without the certificate, which only a pod has.
    file.write_text(render(*options, tls=None, httpRoute=None)["ConfigMap"]["data"]["tokenpulse.toml"])
    assert route in run(*TOKENPULSE, "check", "--config", file)


def test_the_values_in_the_docs_render():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    objects = render(**yaml.safe_load("".join(examples)))
    assert {"HTTPRoute", "BackendTLSPolicy", "Ingress", "PersistentVolumeClaim"} <= set(objects)
    assert Settings(prices=settings(objects)["prices"]).prices


def test_the_memory_limit_leaves_room_for_full_backlogs(defaults):
    def size(quantity):
        return int(quantity[:-2]) * {"Mi": 2**20, "Gi": 2**30}[quantity[-2:]]

    resources = container_of(defaults)["resources"]
    unread = MAX_REQUEST_COPY_BYTES + MAX_UNREAD_ANSWER_BYTES + MAX_UNFINISHED_FRAME_BYTES
    backlogs = unread + MAX_HELD_BYTES + MAX_WAITING_BYTES
    assert size(resources["requests"]["memory"]) + backlogs < size(resources["limits"]["memory"])


def test_sqlite_has_a_folder_for_temporary_files(defaults):
    assert {"name": "tokenpulse-tmp", "mountPath": "/tmp"} in container_of(defaults)["volumeMounts"]
    assert {"name": "tokenpulse-tmp", "emptyDir": {}} in pod(defaults)["spec"]["volumes"]
    own = render(volumes=[{"name": "tmp", "emptyDir": {}}], volumeMounts=[{"name": "tmp", "mountPath": "/tmp/"}])
    assert [mount["name"] for mount in container_of(own)["volumeMounts"]] == ["settings", "tmp"]


def test_settings_arrive_unchanged_and_replace_the_pods(defaults, everything):
    assert settings(everything).items() > yaml.safe_load(EVERYTHING_FILE.read_text())["settings"].items()
    before, after = (pod(each)["metadata"]["annotations"]["checksum/settings"] for each in (defaults, everything))
    assert before != after


def test_the_ingress_streams(everything):
    annotations = everything["Ingress"]["metadata"]["annotations"]
    assert {name.removeprefix("nginx.ingress.kubernetes.io/"): value for name, value in annotations.items()} == {
        "proxy-buffering": "off",
        "proxy-request-buffering": "off",
        "proxy-http-version": "1.1",
        "proxy-body-size": "0",
        "proxy-read-timeout": "960",
        "proxy-send-timeout": "77",
        "backend-protocol": "HTTPS",
    }


def test_the_ingress_publishes_routes_health_and_the_pulse(everything):
    assert ingress_paths(everything) == ["/checkout", "/my.shop", *OPEN_PATHS]
    stock = render("--set", "ingress.enabled=true,ingress.host=llm.example.com")
    assert ingress_paths(stock) == ["/anthropic", "/gemini", "/openai", *OPEN_PATHS]
    assert ingress_paths(render(*EVERYTHING, "--set", "settings.upstream=http://127.0.0.1:1")) == ["/", *OPEN_PATHS]
    assert ingress_paths(render(*EVERYTHING, "--set", "ingress.paths={/checkout/v1}")) == ["/checkout/v1", *OPEN_PATHS]


def test_the_job_is_named_as_the_rules_expect(everything):
    (endpoint,) = everything["ServiceMonitor"]["spec"]["endpoints"]
    assert endpoint["relabelings"] == [{"action": "replace", "targetLabel": "job", "replacement": "tokenpulse"}]
    assert everything["ServiceMonitor"]["metadata"]["labels"]["release"] == "monitoring"


def test_rules_equal_their_source_and_pass_promtool(everything, tmp_path):
    sources = sorted((ROOT / "deploy/prometheus/rules").glob("*.yml"))
    groups = [group for source in sources for group in yaml.safe_load(source.read_text())["groups"]]
    assert everything["PrometheusRule"]["spec"] == {"groups": groups}
    file = tmp_path / "rules.yml"
    file.write_text(yaml.safe_dump(everything["PrometheusRule"]["spec"]))
    count = sum(len(group["rules"]) for group in groups)
    assert f"{count} rules found" in run(program("promtool"), "check", "rules", file)


def test_runbook_links_take_a_base():
    rules = render(*EVERYTHING, "--set", "prometheusRule.runbookBaseUrl=https://example.com/main/")["PrometheusRule"]
    alerts = [rule for group in rules["spec"]["groups"] for rule in group["rules"] if "alert" in rule]
    pages = {alert["annotations"]["runbook_url"].partition("#")[0] for alert in alerts}
    assert pages == {"https://example.com/main/docs/runbook.md"}


@pytest.mark.parametrize("name", ["overview", "streaming", "cache"])
def test_dashboards_equal_their_source(everything, name):
    source = json.loads((ROOT / f"grafana/dashboards/{name}.json").read_text())
    assert json.loads(everything[name]["data"][f"tokenpulse-{name}.json"]) == source
    assert everything[name]["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_a_packaged_chart_carries_the_linked_files(everything, tmp_path):
    run(program("helm"), "package", CHART, "--destination", tmp_path)
    assert render(*EVERYTHING, chart=next(tmp_path.glob("*.tgz"))) == everything


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("replicaCount=2", "replicaCount"),
        ("settings.port=9000", "port"),
        ("shutdown.drainSeconds=15m", "drainSeconds"),
        ("ingress.enabled=true", "ingress.host is missing"),
        ("settings.admin_token=plain", "admin_token"),
        ("settings.shutdown_grace_seconds=5", "shutdown_grace_seconds"),
        ("admin.port=8484", "port"),
        ("store.url=redis://valkey,store.existingSecret=valkey", "keep one"),
    ],
)
def test_wrong_values_are_named(values, complaint):
    assert complaint in refusal("--set", values)
