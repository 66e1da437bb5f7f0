{{- $hooks := dict "migrate" "pre-install,pre-upgrade" "announce" "post-install,post-upgrade" "back-up" "pre-upgrade" "drain" "pre-delete" "try" "test" "seed" "" }}
{{- range $name, $events := $hooks }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    {{- if $events }}
    helm.sh/hook: {{ $events }}
    {{- end }}
    {{- if eq $name "announce" }}
    helm.sh/hook-delete-policy: hook-succeeded
    {{- end }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "registry.example/shop:1.0", args: [{{ $name }}]}]
{{- end }}
