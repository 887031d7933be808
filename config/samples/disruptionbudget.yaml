apiVersion: settle.dev/v1alpha1
kind: DisruptionBudget
metadata:
  name: web
spec:
  selector:
    matchLabels: {tier: web}
  maxConcurrent: 10%
  haltAfterFailures: 3
  windows:
    - {schedule: "0 2 * * SAT", duration: 4h, timeZone: Europe/Berlin}
