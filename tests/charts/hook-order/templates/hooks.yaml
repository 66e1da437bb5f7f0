{{- range $name, $hook := dict
  "a-heavy" (list "pre-install" "5")
  "b-light" (list "Pre-Install, pre-upgrade" "-5")
  "c-migrate" (list "post-install,POST-UPGRADE" "0")
  "d-drain" (list "pre-delete" "0")
  "e-sweep" (list "post-delete" "0")
  "f-undo" (list "pre-rollback" "0")
}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ first $hook }}
    helm.sh/hook-weight: {{ last $hook | quote }}
    {{- if ne $name "b-light" }}
    helm.sh/hook-delete-policy: hook-succeeded
    {{- end }}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "registry.example/job:1"}]}
{{- end }}
