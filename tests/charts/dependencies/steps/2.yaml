global: {region: south}
cache: {enabled: false}
queue: {enabled: true}
