services: botworker services
listener: botworker listener
worker: botworker worker
beat: botworker beat
flower: botworker flower
