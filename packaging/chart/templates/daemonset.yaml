apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/name: harrier
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: harrier
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: harrier
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ toJson . }}
      {{- end }}
      containers:
        - name: harrier
          image: {{ required "set image to where you pushed the image of ./dev image" .Values.image | toJson }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [tini, --, harrier, serve]
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson .Values.resources }}
          env:
            # A pod's own name changes with each upgrade.
            - name: HARRIER_HOST_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          # Workers end with the container, so their jobs must end first.
          lifecycle:
            preStop:
              exec: {command: [harrier, drain, --wait]}
          volumeMounts:
            - {name: config, mountPath: /etc/harrier, readOnly: true}
            - {name: secret, mountPath: /run/harrier-secret, readOnly: true}
            - {name: state, mountPath: /var/lib/harrier}
            - {name: shared-memory, mountPath: /dev/shm}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      initContainers:
        # Anyone may write to a new emptyDir, and steps must not.
        - name: prepare
          image: {{ toJson .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [chmod, "711", /var/lib/harrier]
          securityContext: {runAsUser: 0}
          volumeMounts:
            - {name: state, mountPath: /var/lib/harrier}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
        - name: secret
          secret:
            secretName: {{ required "set github.secret to the name of a Secret with the token" .Values.github.secret | toJson }}
            defaultMode: 0400
        - name: state
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
