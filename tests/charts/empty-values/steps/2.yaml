tuning: {}
