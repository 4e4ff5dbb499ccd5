# Copy this outside the repository, fill it in and apply it. `openssl rand -hex 32` makes a value.
apiVersion: v1
kind: Secret
metadata:
  name: hintgate
  namespace: hintgate
stringData:
  OPENAI_API_KEY: ""
  HINTGATE_KEY: ""
  HINTGATE_ADMIN_KEY: ""
  HINTGATE_LEDGER_URL: "" # postgresql://hintgate:POSTGRES_PASSWORD@postgres/hintgate
---
apiVersion: v1
kind: Secret
metadata:
  name: hintgate-backing
  namespace: hintgate
stringData:
  auth_token: "" # Ray's own token
  postgres_password: ""
  redis_password: ""
