apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  edition: {{ .Values.edition }}
  token: {{ lookup "v1" "Secret" .Release.Namespace "given" | dig "data" "token" "none" }}
  earlier: {{ lookup "v1" "ConfigMap" .Release.Namespace "facts" | dig "data" "edition" "none" }}
  nodes: "{{ lookup "v1" "Node" "" "" | dig "items" list | len }}"
  system: {{ lookup "v1" "Namespace" "" "kube-system" | dig "metadata" "uid" "none" }}
  upgrade: "{{ .Release.IsUpgrade }}"
  version: {{ .Capabilities.KubeVersion.Version }}
  {{- range list "policy/v1" "policy/v1beta1" "apps/v1/Deployment" "batch/v1beta1/CronJob" }}
  {{ replace "/" "." . }}: "{{ $.Capabilities.APIVersions.Has . }}"
  {{- end }}
