global: {region: north}
cache: {enabled: true, size: large}
queue: {enabled: false}
