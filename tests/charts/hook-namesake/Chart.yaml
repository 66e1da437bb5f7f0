apiVersion: v2
name: hook-namesake
version: 1.0.0
