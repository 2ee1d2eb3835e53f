apiVersion: v2
name: harrier
description: A GitHub Actions runner daemon on every accelerator node
type: application
version: 0.1.0
appVersion: 0.1.0
