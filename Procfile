services: botworker services
listener: botworker listener
worker: botworker worker
beat: botworker beat
web: botworker web
discord: botworker discord
flower: botworker flower
