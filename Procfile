services: botworker services
listener: botworker listener
worker: botworker worker
beat: botworker beat
web: botworker web
gateway: botworker gateway
flower: botworker flower
