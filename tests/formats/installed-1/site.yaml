apiVersion: stored.example.com/v1
kind: Shelf
metadata: {name: front}
spec: {ratio: 0.5, large: 1e3, mode: 0644, open: yes, label: "café <&> \u2028", parts: [], options: {}}
---
apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {token: written-in-the-manifest, filled-later: ""}
