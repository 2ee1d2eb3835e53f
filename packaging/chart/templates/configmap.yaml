apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/name: harrier
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
data:
  harrier.toml: |
    [github]
    url = {{ required "set github.url to the repository, organisation or enterprise" .Values.github.url | toJson }}
    {{- if .Values.github.appId }}
    app_id = {{ .Values.github.appId | toJson }}
    app_key_file = "/run/harrier-secret/app-key"
    {{- else }}
    token_file = "/run/harrier-secret/token"
    {{- end }}
    {{- if .Values.github.ca }}
    ca_file = "/etc/harrier/ca.pem"
    {{- end }}

    [metrics]
    listen = "0.0.0.0:{{ .Values.metricsPort }}"
    {{ .Values.config | nindent 4 }}
  ca.pem: {{ .Values.github.ca | toJson }}
