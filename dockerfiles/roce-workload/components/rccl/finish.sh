bash "$FILES/copies.sh" --replace
