# Port 80, to the port that the hook's pods name http.
apiVersion: v1
kind: Service
metadata:
  name: profile-hook
  namespace: profiles
spec:
  selector: {app: profile-hook}
  ports:
    - {name: http, port: 80, targetPort: http}
