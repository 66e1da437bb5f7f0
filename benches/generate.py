"""A stack of any size. Each operator adds 50 objects, among them 3 CRDs and a webhook."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
KINDS: tuple[str, ...] = ("Anvil", "Bolt", "Crank")
RBAC: str = "rbac.authorization.k8s.io"


def stack(folder: Path, operators: int) -> Path:
    path: Path = folder / "generated.yaml"
    values: Iterator[Json] = (value for number in range(operators) for value in operator(f"operator-{number}"))
    path.write_text("".join(f"---\n{json.dumps(value, indent=1)}\n" for value in values))
    return path


def many(folder: Path, kind: str, count: int) -> Path:
    """That many hooks, webhooks or Secrets, each with one object of another kind."""
    path: Path = folder / "generated.yaml"
    values: Iterator[Json] = (value for number in range(count) for value in MANY[kind](f"item-{number}"))
    path.write_text("".join(f"---\n{json.dumps(value)}\n" for value in values))
    return path


def with_hook(name: str) -> list[Json]:
    hook: Json = resource("v1", "ConfigMap", "default", f"{name}-hook")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "post-install"}
    return [hook, resource("v1", "ConfigMap", "default", name)]


def with_webhook(name: str) -> list[Json]:
    guarded: Json = resource("v1", "ConfigMap", "default", name)
    guarded["metadata"]["labels"] = {"guard": name}
    webhook: Json = {
        "name": f"{name}.bench.example",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "objectSelector": {"matchLabels": {"guard": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
    }
    kind: str = "ValidatingWebhookConfiguration"
    return [guarded, resource("admissionregistration.k8s.io/v1", kind, None, name, webhooks=[webhook])]


def with_secret(name: str) -> list[Json]:
    secret: Json = resource("v1", "Secret", "default", name, stringData={"password": f"{name[::-1]}-a-long-password"})
    return [secret, resource("v1", "ConfigMap", "default", name, data={"text": f"the settings of {name}"})]


MANY: dict[str, Callable[[str], list[Json]]] = {"hooks": with_hook, "webhooks": with_webhook, "secrets": with_secret}


def resource(api_version: str, kind: str, namespace: str | None, name: str, **content: object) -> Json:
    metadata: Json = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def deployment(namespace: str, name: str, image: str, **pod: object) -> Json:
    container: Json = {"name": name, "image": image, "ports": [{"containerPort": 9443}]}
    template: Json = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **pod}}
    spec: Json = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return resource("apps/v1", "Deployment", namespace, name, spec=spec)


def definition(group: str, kind: str) -> Json:
    field: Json = {"type": "string", "description": "A setting, described at the length that real ones are. " * 3}
    fields: Json = {"type": "object", "properties": {f"field{number}": field for number in range(150)}}
    schema: Json = {"openAPIV3Schema": {"type": "object", "properties": {"spec": fields}}}
    names: Json = {"kind": kind, "plural": f"{kind.lower()}s"}
    versions: list[Json] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec: Json = {"group": group, "scope": "Namespaced", "names": names, "versions": versions}
    return resource(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", None, f"{names['plural']}.{group}", spec=spec
    )


def operator(name: str) -> Iterator[Json]:
    """In the order that kustomize would give them."""
    group: str = f"{name}.bench.example"
    yield resource("v1", "Namespace", None, name)
    yield from (definition(group, kind) for kind in KINDS)
    yield resource("v1", "ServiceAccount", name, name)
    rule: Json = {"apiGroups": [group], "resources": ["*"]}
    yield resource(f"{RBAC}/v1", "ClusterRole", None, name, rules=[rule | {"verbs": ["get", "list", "watch"]}])
    role: Json = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
    account: Json = {"kind": "ServiceAccount", "namespace": name, "name": name}
    yield resource(f"{RBAC}/v1", "ClusterRoleBinding", None, name, roleRef=role, subjects=[account])
    for number in range(10):
        yield resource("v1", "ConfigMap", name, f"settings-{number}", data={"number": str(number)})
    service: Json = {"selector": {"app": name}, "ports": [{"port": 443, "targetPort": 9443}]}
    yield resource("v1", "Service", name, name, spec=service)
    volumes: list[Json] = [{"name": "settings", "configMap": {"name": "settings-0"}}]
    yield deployment(name, name, f"registry.example.com/{name}:1.0.0", serviceAccountName=name, volumes=volumes)
    for kind in KINDS:
        yield from (resource(f"{group}/v1", kind, name, f"item-{item}", spec={"field0": "a"}) for item in range(10))
    webhook: Json = {
        "name": group,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": name, "name": name}},
        "rules": [rule | {"apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"]}],
    }
    yield resource("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", None, name, webhooks=[webhook])
