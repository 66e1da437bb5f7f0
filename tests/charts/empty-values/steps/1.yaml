tuning: {speed: 3}
