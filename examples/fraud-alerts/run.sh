#!/usr/bin/env bash
# Posts signed payments, and one forged one, and lists the alerts.
source "$(dirname "$0")/../common.sh"
SIGNING_KEY=$(openssl rand -hex 16)
export SIGNING_KEY

post() { # KEY BODY
    local signature
    signature=$(printf %s "$2" | openssl dgst -sha256 -hmac "$1")
    curl --silent --show-error --output /dev/null --write-out '%{http_code}\n' --header "X-Signature: ${signature##* }" --data-binary "$2" \
        "${FRESHET_HTTP:-http://127.0.0.1:5691}/webhook/dev/fraud/payments"
}

freshet --file pipeline.sql
while read -r payment; do
    echo "signed: $(post "$SIGNING_KEY" "$payment")"
done <payments.json
echo "forged: $(post guess '{"id": "p5", "card": "1881", "amount": 9999}')"
freshet --command "SELECT * FROM fraud.alerts ORDER BY payment"
