{{- $provided := lookup "v1" "Secret" .Release.Namespace "provided" }}
{{- $own := lookup "v1" "Secret" .Release.Namespace "own" }}
apiVersion: v1
kind: Secret
metadata: {name: own}
data:
  copied: {{ dig "data" "token" (b64enc "none") $provided }}
  first: {{ dig "data" "first" (b64enc .Values.colour) $own }}
  latest: {{ b64enc .Values.colour }}
  absent: {{ lookup "v1" "ConfigMap" .Release.Namespace "absent" | toJson | b64enc }}
