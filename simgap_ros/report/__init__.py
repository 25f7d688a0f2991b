"""What people read: the terminal story and the HTML reports."""
