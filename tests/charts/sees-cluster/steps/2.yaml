edition: two
