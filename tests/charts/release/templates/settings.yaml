apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: {{ .Values.colour }}
  name: {{ .Release.Name }}
  install: {{ .Release.IsInstall | quote }}
  upgrade: {{ .Release.IsUpgrade | quote }}
{{- if .Release.IsUpgrade }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: upgraded}
{{- end }}
{{- if .Release.IsInstall }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: installed, annotations: {helm.sh/hook: pre-install}}
{{- end }}
