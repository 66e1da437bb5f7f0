apiVersion: v2
name: strategy
version: 1.0.0
