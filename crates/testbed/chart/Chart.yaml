apiVersion: v2
name: shop
description: Any mix of workloads, for the tests of deploy
version: 1.0.0
