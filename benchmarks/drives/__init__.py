"""How closely a twin with identified drives follows the arm."""
