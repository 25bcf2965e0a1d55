# Servers for trying jobmap on this machine. They listen on loopback only, and their passwords are no secret.
services:
  # redis://127.0.0.1:6379
  redis:
    image: redis:8
    command: redis-server --appendonly yes --maxmemory-policy noeviction
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]

  # postgres://jobmap:jobmap@127.0.0.1:5432/jobmap
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: jobmap
      POSTGRES_PASSWORD: jobmap
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]

  # mysql://jobmap:jobmap@127.0.0.1:3306/jobmap
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_DATABASE: jobmap
      MYSQL_USER: jobmap
      MYSQL_PASSWORD: jobmap
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    ports: ["127.0.0.1:3306:3306"]
    volumes: ["mysql:/var/lib/mysql"]

volumes:
  redis:
  postgres:
  mysql:
