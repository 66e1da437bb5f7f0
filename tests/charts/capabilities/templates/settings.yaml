apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  minor: {{ .Capabilities.KubeVersion.Minor | quote }}
  {{- range list "charts.example.com/v1/Gauge" "absent.example.com/v1" "policy/v1" "policy/v1beta1" "apps/v1/Deployment" }}
  {{ replace "/" "_" . }}: {{ $.Capabilities.APIVersions.Has . | quote }}
  {{- end }}
