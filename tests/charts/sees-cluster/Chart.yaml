apiVersion: v2
name: sees-cluster
version: 1.0.0
