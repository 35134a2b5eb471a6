{{- /* Helm renders templates from the last name to the first, so this speaks before another meets the gap. */}}
{{- range list "releaseDelaySeconds" "ownerClasses" "queue"  "earnedSpot" "usage" "board" "networkPolicy" }}
  {{- if kindIs "invalid" (index $.Values .) }}
    {{- fail (printf "the value %s is missing; in place of --reuse-values, upgrade with --reset-then-reuse-values" .) }}
  {{- end }}
{{- end }}
