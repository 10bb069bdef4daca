# The container's end of a relay. The module relay.py, one folder up, describes the frames.
use IO::Socket::INET;
use IO::Select;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

$SIG{PIPE} = 'IGNORE';
$| = 1;
my $server = IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => $ARGV[0], Listen => 512, ReuseAddr => 1)
    or die "cannot listen: $!";
my (%clients, %numbers, %unsent, %closing, $newest, $unread);

sub frame { print pack('N N/a*', @_) }

sub drop {
    my $number = shift;
    my $client = delete $clients{$number} or return;
    delete $numbers{$client};
    delete $unsent{$number};
    delete $closing{$number};
    close $client;
    frame($number, '');
}

sub take_frames {
    sysread(STDIN, $unread, 65536, length $unread) or exit;
    while (length $unread >= 8) {
        my ($number, $size) = unpack 'N N', $unread;
        last if length $unread < 8 + $size;
        my $data = substr substr($unread, 0, 8 + $size, ''), 8;
        exit unless $number;
        next unless $clients{$number};
        $unsent{$number} .= $data;
        $closing{$number} = 1 unless $size;
    }
}

frame($server->sockport, '');
while (1) {
    drop($_) for grep { !length $unsent{$_} } keys %closing;
    my @waiting = grep { length $unsent{$_} } keys %unsent;
    my @inputs = ($server, values %clients);
    push @inputs, \*STDIN unless grep { length $unsent{$_} > 1 << 26 } @waiting;
    my ($readable, $writable) = IO::Select->select(IO::Select->new(@inputs), IO::Select->new(@clients{@waiting}));
    for my $client (@$writable) {
        my $sent = syswrite $client, $unsent{$numbers{$client}};
        if (defined $sent) { substr $unsent{$numbers{$client}}, 0, $sent, '' }
        elsif (!$!{EAGAIN}) { drop($numbers{$client}) }
    }
    for my $input (@$readable) {
        if ($input == \*STDIN) { take_frames() }
        elsif ($input == $server) {
            my $client = $server->accept or next;
            $client->blocking(0);
            setsockopt $client, IPPROTO_TCP, TCP_NODELAY, 1;
            $numbers{$client} = ++$newest;
            $clients{$newest} = $client;
            frame($newest, '');
        }
        elsif (my $number = $numbers{$input}) {
            if (sysread $input, my $data, 65536) { frame($number, $data) } else { drop($number) }
        }
    }
}
