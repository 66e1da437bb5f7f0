resources: ["file:///example/operator//deploy?ref=main"]
