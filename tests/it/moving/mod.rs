//! Moving in from Helm, helmfile, Argo CD and Flux, and out again.

mod engines;
mod export;
mod helm;

use serde_json::Value;

use crate::install::Scene;
use crate::support::{Run, Workspace};

/// A chart with a database whose password is `auth.phrase`, or else is made at random.
pub fn write_chart(work: &Workspace, folder: &str, image: &str) {
    work.write(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.2.3\n");
    work.write(&format!("{folder}/values.yaml"), "size: 1\nlimit: 1\nauth: {}\n");
    let templates = format!(
        r#"apiVersion: v1
kind: Secret
metadata: {{name: "{{{{ .Release.Name }}}}"}}
stringData:
  password: {{{{ .Values.auth.phrase | default (randAlphaNum 16) | quote }}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: "{{{{ .Release.Name }}}}"}}
spec:
  serviceName: db
  selector: {{matchLabels: {{app: "{{{{ .Release.Name }}}}"}}}}
  template:
    metadata: {{labels: {{app: "{{{{ .Release.Name }}}}"}}}}
    spec:
      containers:
      - name: db
        image: {image}
        args: ["--size={{{{ .Values.size }}}}", "--limit={{{{ .Values.limit }}}}"]
        readinessProbe: {{tcpSocket: {{port: 80}}}}
"#
    );
    work.write(&format!("{folder}/templates/all.yaml"), templates);
}

fn helm(scene: &Scene, words: &str) -> Run {
    scene.work.command("helm").args(scene.at(words).split(' ')).on(&scene.cluster).run()
}

/// What a move must leave as it is: each pod, each pod template and each password.
fn state(scene: &Scene) -> Vec<Value> {
    let objects = scene.cluster.list(&scene.at("pods,statefulsets,secrets"));
    let objects = objects.iter().filter(|object| object["type"] != "helm.sh/release.v1");
    objects
        .flat_map(|object| [&object["metadata"]["uid"], &object["spec"]["template"], &object["data"]])
        .cloned()
        .collect()
}
