%global unitdir /usr/lib/systemd/system

Name:           numatune
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Keeps interrupts and services on their device's NUMA node
License:        MIT
Source0:        numatune-%{version}.tar.gz
BuildRequires:  gcc meson scdoc
BuildRequires:  pkgconfig(libsystemd) pkgconfig(libnl-route-3.0) pkgconfig(hwloc) pkgconfig(inih)
BuildRequires:  pkgconfig(json-c) pkgconfig(smartcols) pkgconfig(ncursesw) pkgconfig(libarchive)
Requires:       dbus

%description
numad-tune keeps each device's interrupts, and each service that a rule names,
on the device's NUMA node. numatunectl shows what it did and why.

%package irqbalance
Summary:        irqbalance's command and service, served by numatune
Requires:       %{name} = %{version}-%{release}
Provides:       irqbalance
Conflicts:      irqbalance

%description irqbalance
Answers to irqbalance's name, flags and socket, and passes the bans of programs
such as tuned and CRI-O on to numad-tune.

%prep
%setup -q

%build
%{?set_build_flags}
meson setup build --buildtype=plain -Db_pie=true --prefix=%{_prefix} --sbindir=%{_sbindir} -Dirqbalance=true
ninja -C build

%install
meson install -C build --destdir %{buildroot}

%post
systemctl daemon-reload >/dev/null 2>&1 || :

%preun
if [ $1 -eq 0 ]; then
    systemctl disable --now numad-tune.service numatune-metrics.timer >/dev/null 2>&1 || :
    if [ -d /run/numatune ]; then %{_sbindir}/numad-tune --revert || :; fi
fi

%postun
systemctl daemon-reload >/dev/null 2>&1 || :
if [ $1 -eq 0 ]; then rm -rf /run/numatune /var/lib/numatune; else systemctl try-restart numad-tune.service || :; fi

# After the transaction, so that the scripts of the package that this one replaces cannot undo it.
%post irqbalance
if [ $1 -eq 1 ]; then touch /run/numatune-irqbalance.new; fi

%posttrans irqbalance
systemctl daemon-reload >/dev/null 2>&1 || :
if [ -e /run/numatune-irqbalance.new ]; then
    rm /run/numatune-irqbalance.new
    systemctl enable irqbalance.service >/dev/null 2>&1 || :
    systemctl restart irqbalance.service || :
else
    systemctl try-restart irqbalance.service || :
fi

%preun irqbalance
if [ $1 -eq 0 ]; then
    systemctl disable --now irqbalance.service >/dev/null 2>&1 || :
    if numatunectl metrics 2>/dev/null | grep -qF 'mode="halted"} 1'; then numatunectl resume >/dev/null || :; fi
fi

%files
%license LICENSE
%config(noreplace) /etc/numatune.conf
%dir /etc/numatune.conf.d
%{_bindir}/numatunectl
%{_sbindir}/numad-tune
%{unitdir}/numa*
%dir %{unitdir}/irqbalance.service.d
%{unitdir}/irqbalance.service.d/50-numatune.conf
%{_datadir}/bash-completion/completions/numatunectl
%{_datadir}/zsh/site-functions/_numatunectl
%{_datadir}/dbus-1/system.d/org.numatune.Manager1.conf
%{_datadir}/polkit-1/actions/org.numatune.policy
%{_datadir}/numatune
%doc %{_datadir}/doc/numatune
%{_mandir}/man?/*numa*

%files irqbalance
%{_sbindir}/irqbalance
%{unitdir}/irqbalance.service
%{unitdir}/irqbalance.service.d/60-numatune-client.conf
%{_mandir}/man1/irqbalance.1*
