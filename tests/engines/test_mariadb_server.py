"""The session that tests of MySQL's dialect rely on."""


def test_the_server_is_private_and_not_in_utc(mariadb):
    with mariadb.cursor() as cursor:
        cursor.execute("SELECT @@skip_networking, @@autocommit, @@time_zone, DATABASE(), '🙂'")
        assert cursor.fetchall() == ((1, 1, "+05:30", "dido", "🙂"),)
