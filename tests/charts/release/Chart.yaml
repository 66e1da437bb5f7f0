apiVersion: v2
name: release
version: 1.0.0
