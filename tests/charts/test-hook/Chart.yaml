apiVersion: v2
name: test-hook
version: 1.0.0
