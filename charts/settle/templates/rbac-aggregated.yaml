{{- if .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "settle.clusterName" . }}.view
  labels:
    {{- include "settle.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Namespaced" "verbs" "get, list, watch") | trim | nindent 2 }}
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Cluster" "verbs" "get, list, watch") | trim | nindent 2 }}
  - apiGroups: [settle.dev]
    verbs: [get, list, watch]
    resources: [disruptionbudgets]
---
# Not status, which is the guard's record, nor ClusterProviderConfigs, which can read any namespace's Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "settle.clusterName" . }}.edit
  labels:
    {{- include "settle.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  {{- $verbs := "get, list, watch, create, update, patch, delete, deletecollection" }}
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Namespaced" "verbs" $verbs) | trim | nindent 2 }}
  - apiGroups: [settle.dev]
    verbs: [{{ $verbs }}]
    resources: [disruptionbudgets]
{{- end }}
