# The tool that made this Service gave it a port that nothing calls.
apiVersion: v1
kind: Service
metadata:
  name: profile-hook
  namespace: profiles
spec:
  selector: {app: profile-hook}
  ports:
    - {name: unset, port: 65535}
