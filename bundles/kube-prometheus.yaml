name: kube-prometheus
description: Prometheus, its operator, Alertmanager and Grafana; in place of metrics-server
git: https://github.com/prometheus-operator/kube-prometheus
version: ">=0.13, <1"
tag: "v{version}"
manifests: manifests
# This repository builds no image. This one is listed because only an argument of the operator names it.
images:
  - {name: quay.io/prometheus-operator/prometheus-config-reloader}
provides:
  - monitoring.coreos.com/v1/Alertmanager
  - monitoring.coreos.com/v1/PodMonitor
  - monitoring.coreos.com/v1/Probe
  - monitoring.coreos.com/v1/Prometheus
  - monitoring.coreos.com/v1/PrometheusRule
  - monitoring.coreos.com/v1/ServiceMonitor
  - monitoring.coreos.com/v1/ThanosRuler
  - monitoring.coreos.com/v1alpha1/AlertmanagerConfig
  - monitoring.coreos.com/v1alpha1/PrometheusAgent
  - monitoring.coreos.com/v1alpha1/ScrapeConfig
